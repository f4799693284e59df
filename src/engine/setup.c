#include "engine/setup.h"

#include "engine/step.h"

const json_t *setup_chosen(const json_t *choices)
{
    return json_array_size(json_object_get(choices, "check")) ? NULL
                                                              : json_object_get(choices, "setup");
}

bool setup_run(Box *box, const json_t *commands, const char *folder, const Caller *caller,
               json_t *results, GError **error)
{
    g_auto(GStrv) scripts = json_to_bytes_list(commands);
    for (char **script = scripts; script && *script; script++) {
        box->was_set_up = true;
        StepSpec step = {"setup", *script, folder, caller->settings->setup_seconds};
        g_autoptr(json_t) result = step_run(box, &step, &caller->wait, error);
        if (!step_require(result, results, error))
            return false;
    }
    return true;
}

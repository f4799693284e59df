#include "engine/services.h"

#include "engine/step.h"

/* Beyond the script's own deadline, for a readiness test that hangs. */
#define GRACE_SECONDS 5

/* In both, $0 is the service's log. One that exits 0 may have left a daemon. */
#define SERVE "sh -ec \"$1\" </dev/null >\"$0\" 2>&1 || : >\"$0.failed\""
#define AWAIT                                                                                      \
    "end=$(($(date +%s) + $2))\n"                                                                  \
    "until sh -ec \"$1\" >\"$0.ready\" 2>&1; do\n"                                                 \
    "    [ ! -e \"$0.failed\" ] || { cat \"$0\"; exit 1; }\n"                                      \
    "    [ \"$(date +%s)\" -le $end ] || {\n"                                                      \
    "        cat \"$0\" \"$0.ready\"; echo \"It was not ready after $2 seconds.\"; exit 124; }\n"  \
    "    sleep 0.05\n"                                                                             \
    "done"

static json_t *start(Box *box, const json_t *service, const char *folder, const Caller *caller,
                     GError **error)
{
    const char *command = json_get_string(service, "command"),
               *ready = json_get_string(service, "ready");
    guint seconds = caller->settings->service_seconds;
    g_autofree char *log = g_strdup_printf("/tmp/service-%s.log", json_get_string(service, "name"));
    g_autofree char *inside = g_build_filename(box->project, folder, NULL);
    g_autofree char *patience = g_strdup_printf("%u", seconds);
    ProcessSpec spec = {inside, STRV("sh", "-c", SERVE, log, command),
                        (const char *const *)box->environment, .merges_output = true};
    Process *process = process_start(box->sandbox, &spec, error);
    if (!process)
        return NULL;
    g_ptr_array_add(box->services, process);
    StepSpec step = {"service", command, folder, seconds + GRACE_SECONDS,
                     .argv = STRV("sh", "-c", AWAIT, log, ready ? ready : "true", patience)};
    return step_run(box, &step, &caller->wait, error);
}

bool services_start(Box *box, const json_t *environment, const Caller *caller, json_t *results,
                    GError **error)
{
    const json_t *services = json_object_get(environment, "services");
    for (size_t i = 0; i < json_array_size(services); i++) {
        const json_t *service = json_array_get(services, i);
        g_autoptr(json_t) result =
            start(box, service, json_get_string(environment, "folder"), caller, error);
        if (!step_require(result, results, error))
            return fail_prefix(error, "%s did not start", json_get_string(service, "name"));
    }
    return true;
}

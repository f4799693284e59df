#include "environment/environment.h"

#include "base/string_sets.h"
#include "environment/inputs.h"
#include "environment/members.h"

/* The last two are ignored, so that an environment can be given back. */
#define MEMBERS                                                                                    \
    STRV("folder", "setup", "inputs", "checks", "timeout", "hosts", "variables", "services",       \
         "reasons", "source", "id")

static bool put(json_t *environment, const char *name, json_t *value)
{
    return value && json_object_set_new(environment, name, value) == 0;
}

/* Fills in all that the id is of. */
static bool take_members(json_t *environment, const json_t *given, GError **error)
{
    if (!put(environment, "folder", member_folder(json_object_get(given, "folder"), error)))
        return false;
    const char *folder = json_get_string(environment, "folder");
    for (const char *const *name = member_lists; *name; name++)
        if (!put(environment, *name,
                 member_list(*name, json_object_get(given, *name), folder, error)))
            return false;
    if (!json_array_size(json_object_get(environment, "checks")))
        return fail(error, ERROR_INVALID,
                    "an environment needs at least one check, such as the command that runs the "
                    "tests");
    return put(environment, "timeout", member_timeout(json_object_get(given, "timeout"), error)) &&
           put(environment, "services", member_services(json_object_get(given, "services"), error));
}

json_t *environment_new(const json_t *given, const char *source, GError **error)
{
    g_autoptr(json_t) members = json_object();
    if (!members_are_known(given, MEMBERS, "an environment", error) ||
        !take_members(members, given, error))
        return NULL;
    g_autofree char *id = json_digest(members);
    json_t *environment = json_pack("{ss}", "id", id);
    json_object_update(environment, members);
    put(environment, "source", json_text(source));
    put(environment, "reasons", member_reasons(json_object_get(given, "reasons"), members));
    return environment;
}

bool environment_takes_input(const json_t *environment, const char *path)
{
    const json_t *inputs = json_object_get(environment, "inputs");
    for (size_t i = 0; i < json_array_size(inputs); i++)
        if (input_covers(json_string_value(json_array_get(inputs, i)), path))
            return true;
    return json_array_size(inputs) == 0;
}

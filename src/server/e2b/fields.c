#include "server/e2b/fields.h"

#include "wire/guest_protocol.h"
#include "wire/tree.h"

bool fields_check(const json_t *object, const Param *fields, GError **error)
{
    for (const Param *field = fields; field->name; field++)
        if (!param_check(field, json_object_get(object, field->name), error))
            return false;
    return true;
}

bool fields_put_variables(json_t *params, json_t *variables, const char *field, GError **error)
{
    g_autoptr(json_t) list = param_from_variables(variables, field, error);
    if (json_array_size(list))
        json_object_set(params, "env", list);
    return list != NULL;
}

json_t *fields_path(const json_t *given)
{
    g_autofree char *bytes = json_to_bytes(given);
    const char *path = bytes ? bytes : "~";
    if (path_is_within(path, "~"))
        path += 1 + strspn(path + 1, "/");
    g_autofree char *whole = g_canonicalize_filename(path, SANDBOX_PLAIN_HOME);
    return json_bytes(whole);
}

bool fields_is_blank(const json_t *value)
{
    return !json_is_true(value) && !json_is_number(value) && !json_string_length(value) &&
           !json_array_size(value) && !json_object_size(value);
}

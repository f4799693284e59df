#include "api/operations.h"

#include <string.h>

#include "harness/harness.h"

#define SECONDS_MAX 1e9

static const Param workspace_param = {"workspace", PARAM_TEXT, false};

static const char *const type_names[] = {
    [PARAM_TEXT] = "a string",
    [PARAM_BYTES] = "a string",
    [PARAM_BYTES_LIST] = "a list of strings that is not empty",
    [PARAM_FLAG] = "true or false",
    [PARAM_COUNT] = "a whole number, 0 or more",
    [PARAM_SECONDS] = "a number of seconds, more than 0 and at most a billion",
    [PARAM_NUMBER] = "a number",
    [PARAM_OBJECT] = "an object",
    [PARAM_LIST] = "a list",
};

static bool has_type(const json_t *value, ParamType type)
{
    g_autofree char *bytes = type == PARAM_BYTES ? json_to_bytes(value) : NULL;
    g_auto(GStrv) list = type == PARAM_BYTES_LIST ? json_to_bytes_list(value) : NULL;
    switch (type) {
    case PARAM_TEXT:
        return json_is_string(value);
    case PARAM_BYTES:
        return bytes != NULL;
    case PARAM_BYTES_LIST:
        return list && *list;
    case PARAM_FLAG:
        return json_is_boolean(value);
    case PARAM_COUNT:
        return json_is_integer(value) && json_integer_value(value) >= 0;
    case PARAM_NUMBER:
        return json_is_number(value);
    case PARAM_OBJECT:
        return json_is_object(value);
    case PARAM_LIST:
        return json_is_array(value);
    case PARAM_SECONDS:
        return json_number_value(value) > 0 && json_number_value(value) <= SECONDS_MAX;
    }
    return false;
}

static bool takes_workspace(const Operation *operation)
{
    return strstr(operation->path, "{workspace}") != NULL;
}

static bool check_param(const Param *param, const json_t *params, json_t *unknown, GError **error)
{
    const json_t *value = json_object_get(params, param->name);
    json_object_del(unknown, param->name);
    if (!value || json_is_null(value))
        return !param->is_required || fail(error, ERROR_INVALID, "\"%s\" is missing", param->name);
    return has_type(value, param->type) ||
           fail(error, ERROR_INVALID, "\"%s\" must be %s", param->name, type_names[param->type]);
}

static bool check_params(const Operation *operation, const json_t *params, GError **error)
{
    if (!json_is_object(params))
        return fail(error, ERROR_INVALID, "the parameters must be a JSON object");
    g_autoptr(json_t) unknown = json_copy((json_t *)params);
    if (takes_workspace(operation) && !check_param(&workspace_param, params, unknown, error))
        return false;
    for (size_t i = 0; i < PARAM_LISTS_MAX; i++)
        for (const Param *param = operation->params[i]; param && param->name; param++)
            if (!check_param(param, params, unknown, error))
                return false;
    return !json_object_size(unknown) ||
           fail(error, ERROR_INVALID, "%s has no parameter \"%s\"", operation->name,
                json_object_iter_key(json_object_iter(unknown)));
}

static bool admit(const Operation *operation, const Caller *caller, const char *name,
                  const json_t *params, GError **error)
{
    if (!operation->name)
        return fail(error, ERROR_INVALID, "there is no operation called \"%s\"", name ? name : "");
    if (caller->role < operation->least_role)
        return fail(error, ERROR_FORBIDDEN, "your role does not allow %s", name);
    return check_params(operation, params, error);
}

json_t *operation_call(Engine *engine, Caller *caller, const char *name, const json_t *params,
                       GError **error)
{
    const Operation *operation = operations;
    while (operation->name && g_strcmp0(operation->name, name) != 0)
        operation++;
    if (!admit(operation, caller, name, params, error))
        return NULL;
    if (!operation->skips_settings) {
        caller->settings = settings_load(engine->settings_file, error);
        if (!caller->settings)
            return NULL;
        harness_settle_default(caller->settings, caller_search_path(caller));
    }
    g_autoptr(WorkspaceRow) row = NULL;
    if (takes_workspace(operation)) {
        row = call_find_workspace(engine, caller, json_get_string(params, workspace_param.name),
                                  error);
        if (!row)
            return NULL;
    }
    return operation->handle(&(Call){engine, caller, params, row}, error);
}

#include "api/operations.h"

#include <string.h>

#include "engine/access.h"
#include "engine/keyring.h"
#include "engine/provision.h"
#include "engine/rooms.h"
#include "engine/strays.h"
#include "engine/tenancy.h"
#include "store/teams.h"
#include "wire/call_protocol.h"

static const Param workspace_param = {"workspace", PARAM_TEXT};

const Operation *operation_find(const char *name, GError **error)
{
    for (const Operation *operation = operations; operation->name; operation++)
        if (g_strcmp0(operation->name, name) == 0)
            return operation;
    fail(error, ERROR_INVALID, "there is no operation called \"%s\"", name ? name : "");
    return NULL;
}

/* Lists that a row combines may have a name in common. */
static void add_params(GPtrArray *params, const Param *list)
{
    for (const Param *param = list; param && param->name; param++)
        if (!params_find(params, param->name))
            g_ptr_array_add(params, (void *)param);
}

GPtrArray *operation_params(const Operation *operation)
{
    GPtrArray *params = g_ptr_array_new();
    if (operation_takes_workspace(operation))
        g_ptr_array_add(params, (void *)&workspace_param);
    for (size_t i = 0; i < PARAM_LISTS_MAX; i++)
        add_params(params, operation->params[i]);
    return params;
}

GPtrArray *operation_http_params(const Operation *operation)
{
    GPtrArray *params = operation_params(operation);
    add_params(params, operation->adapted);
    return params;
}

static bool is_given(const json_t *value)
{
    return value && !json_is_null(value) && !json_is_false(value);
}

static bool check_param(const Param *param, const Caller *caller, const json_t *given,
                        GError **error)
{
    const json_t *value = json_object_get(given, param->name);
    return param_check(param, value, error) &&
           (!param->is_operators || !is_given(value) || caller->role == ROLE_OPERATOR ||
            fail(error, ERROR_FORBIDDEN, "only the server's operator can use \"%s\"", param->name));
}

static bool check_params(const Operation *operation, const Caller *caller, const json_t *given,
                         GError **error)
{
    g_autoptr(json_t) unknown = json_copy((json_t *)given);
    g_autoptr(GPtrArray) params = operation_params(operation);
    for (guint i = 0; i < params->len; i++) {
        const Param *param = params->pdata[i];
        json_object_del(unknown, param->name);
        if (!check_param(param, caller, given, error))
            return false;
    }
    return !json_object_size(unknown) ||
           fail(error, ERROR_INVALID, "%s has no parameter \"%s\"", operation->name,
                json_object_iter_key(json_object_iter(unknown)));
}

bool operation_check_role(const Operation *operation, const Caller *caller, GError **error)
{
    if (!operation->path && !caller->is_local)
        return fail(error, ERROR_FORBIDDEN, "%s works only on the server's own machine",
                    operation->name);
    return caller->role >= operation->least_role ||
           fail(error, ERROR_FORBIDDEN, "%s needs the role %s, and yours is %s", operation->name,
                role_name(operation->least_role), role_name(caller->role));
}

static bool load_settings(const Operation *operation, Engine *engine, Caller *caller,
                          GError **error)
{
    if (operation->skips_settings)
        return true;
    caller->settings = settings_load(engine->settings_file, error);
    if (!caller->settings)
        return false;
    rooms_configure(engine, caller->settings);
    return true;
}

static bool find_workspace(const Operation *operation, Call *call, GError **error)
{
    const json_t *name = json_object_get(call->params, workspace_param.name);
    return !operation_takes_workspace(operation) ||
           (call->row =
                call_find_workspace(call->engine, call->caller, json_string_value(name), error));
}

/* What a viewer can do changes no workspace and needs no key. The variables of `serve` are lent to
 * everybody, so nobody's stored key may join them. */
static bool admit_to_work(const Operation *operation, const Call *call, Caller *caller,
                          const json_t *keys, GError **error)
{
    if (operation->least_role < ROLE_MEMBER || !operation->path || !caller->settings)
        return true;
    bool steers = call->row && g_strv_contains(STRV("turn.answer", "turn.permit", "turn.attach"),
                                               operation->name);
    return (!call->row || access_check_use(call->engine, caller, call->row, error)) &&
           keyring_equip(call->engine, caller, keys, error) &&
           (!steers || tenancy_check_may_steer(call->engine, call->row->id, caller, error));
}

/* The operator acts for any team by naming it. */
static bool enter_team(Engine *engine, Caller *caller, const json_t *params, GError **error)
{
    const char *name = json_get_string(params, "team");
    char *id = name ? store_find_team(engine->store, name, error) : NULL;
    if (id) {
        g_free(caller->team_id);
        caller->team_id = id;
    }
    return !name || id;
}

static bool check_lengths(const Operation *operation, const json_t *given, GError **error)
{
    g_autoptr(GPtrArray) params = operation_http_params(operation);
    for (guint i = 0; i < params->len; i++) {
        const Param *param = params->pdata[i];
        if (!param_check_length(param, json_object_get(given, param->name), error))
            return false;
    }
    return true;
}

static bool adapt(const Operation *operation, Call *call, GError **error)
{
    for (const Param *param = operation->adapted; param && param->name; param++)
        if (!check_param(param, call->caller, call->given, error))
            return false;
    json_t *params =
        operation->adapt ? operation->adapt(call, error) : json_copy((json_t *)call->given);
    if (!params)
        return false;
    for (const Param *param = operation->adapted; param && param->name; param++)
        json_object_del(params, param->name);
    json_decref((json_t *)call->params);
    call->params = params;
    return check_params(operation, call->caller, params, error);
}

/* Its row says little until then, and so is read again. */
static bool await_start(const Operation *operation, Call *call, GError **error)
{
    if (!call->row || operation->skips_start || operation->least_role == ROLE_VIEWER)
        return true;
    g_autoptr(Workspace) workspace = call_workspace(call);
    if (!provision_await(workspace, &call->caller->wait, error))
        return false;
    if (!g_str_equal(call->row->state, STATE_STARTING))
        return true;
    workspace_row_free((WorkspaceRow *)call->row);
    call->row = store_workspace(call->engine->store, workspace->id, error);
    return call->row != NULL;
}

/* No handler sees them, so none can store them or repeat them. */
static json_t *take_keys(Call *call)
{
    json_t *keys = json_object_get(call->params, CALL_KEYS);
    if (!json_is_object(keys))
        return NULL;
    g_autoptr(json_t) whole = (json_t *)call->params;
    call->params = json_copy(whole);
    json_object_del((json_t *)call->params, CALL_KEYS);
    return json_incref(keys);
}

bool operation_admit(const Operation *operation, Engine *engine, Caller *caller,
                     const json_t *params, bool adapts, Call *call, GError **error)
{
    *call = (Call){engine, caller, json_incref((json_t *)params)};
    g_autoptr(json_t) keys = adapts ? NULL : take_keys(call);
    params = call->params;
    caller->original = caller;
    if (adapts) {
        call->given = json_incref((json_t *)params);
        call->notes = json_object();
    }
    adapts = adapts && (operation->adapt || operation->adapted);
    if (!operation_check_role(operation, caller, error))
        return false;
    if (!json_is_object(params))
        return fail(error, ERROR_INVALID, "the parameters must be a JSON object");
    if (!caller->is_local && !check_lengths(operation, params, error))
        return false;
    /* An adapter may need the workspace, and so its name is checked ahead of the rest. */
    return (adapts ? !operation_takes_workspace(operation) ||
                         check_param(&workspace_param, caller, params, error)
                   : check_params(operation, caller, params, error)) &&
           load_settings(operation, engine, caller, error) &&
           find_workspace(operation, call, error) &&
           admit_to_work(operation, call, caller, keys, error) &&
           (!adapts || adapt(operation, call, error)) &&
           enter_team(engine, caller, call->params, error) && await_start(operation, call, error);
}

json_t *operation_run(const Operation *operation, const Call *call, GError **error)
{
    json_t *result =
        (call->given && operation->serve ? operation->serve : operation->handle)(call, error);
    /* Afterwards, so that the call itself can take up the machine that it needs. */
    strays_tend(call->engine, call->caller);
    return result;
}

void call_clear(Call *call)
{
    json_decref((json_t *)call->params);
    json_decref((json_t *)call->given);
    json_decref(call->notes);
    workspace_row_free((WorkspaceRow *)call->row);
}

json_t *operation_call(Engine *engine, Caller *caller, const char *name, const json_t *params,
                       GError **error)
{
    const Operation *operation = operation_find(name, error);
    g_auto(Call) call = {0};
    return operation && operation_admit(operation, engine, caller, params, false, &call, error)
               ? operation_run(operation, &call, error)
               : NULL;
}

#include "api/handlers.h"
#include "engine/access.h"
#include "engine/amend.h"
#include "engine/budget.h"
#include "engine/create.h"
#include "engine/disk.h"
#include "engine/follow.h"
#include "engine/fork.h"
#include "engine/lifecycle.h"
#include "engine/pause.h"
#include "engine/retry.h"

json_t *describe_creation(const Call *call, const Workspace *workspace, const Creation *creation,
                          GError **error)
{
    json_t *status = describe_workspace(call, workspace->id, error);
    json_object_set(status, "left_out", creation->left_out);
    json_object_set_new(status, "pooled", json_boolean(creation->was_pooled));
    return status;
}

json_t *handle_create(const Call *call, GError **error)
{
    g_auto(OriginOptions) options = call_origin_options(call);
    g_auto(Creation) creation = {0};
    g_autoptr(Workspace) workspace =
        workspace_create(call->engine, call->caller, &options, &creation, error);
    return workspace ? describe_creation(call, workspace, &creation, error) : NULL;
}

json_t *list_workspaces(const Call *call, const GPtrArray *rows)
{
    json_t *list = json_array();
    for (guint i = 0; i < rows->len; i++) {
        json_t *summary = summarize_workspace(call, rows->pdata[i]);
        json_object_set_new(
            summary, "disk_bytes",
            json_integer((json_int_t)disk_of_workspace(call->engine, rows->pdata[i])));
        access_veil(call->caller, summary);
        json_array_append_new(list, summary);
    }
    return list;
}

json_t *handle_list(const Call *call, GError **error)
{
    g_autoptr(GPtrArray) rows = store_workspaces(call->engine->store, call->caller->team_id, error);
    return rows ? list_workspaces(call, rows) : NULL;
}

json_t *handle_get(const Call *call, GError **error)
{
    return describe_workspace(call, call->row->id, error);
}

/* If it has a draft that is nowhere else, only its sandbox ends. */
static bool spare_draft(Workspace *workspace)
{
    LOCKED(&workspace->lock);
    g_autoptr(WorkspaceRow) row = store_workspace(workspace->engine->store, workspace->id, NULL);
    bool has_draft = row && lifecycle_has_pending_draft(row);
    if (has_draft && !workspace_is_leased(workspace))
        pause_release(workspace);
    return has_draft;
}

json_t *handle_remove(const Call *call, GError **error)
{
    g_autoptr(Workspace) workspace = call_workspace(call);
    g_autoptr(json_t) push = NULL;
    bool is_forced = json_get_flag(call->params, "force");
    if (!is_forced && (!provision_await(workspace, &call->caller->wait, error) ||
                       !workspace_await_start(workspace, &call->caller->wait, error) ||
                       !lifecycle_push_on_exit(workspace, call->caller, false, &push, error)))
        return NULL;
    bool is_spared =
        !is_forced && json_get_flag(call->params, "spare_draft") && spare_draft(workspace);
    json_t *status = is_spared ? describe_workspace(call, workspace->id, error) : NULL;
    if (is_spared
            ? !status
            : !lifecycle_remove(workspace, is_forced ? REMOVE_BY_FORCE : REMOVE_IF_SAFE, error))
        return NULL;
    return json_pack("{ss ss sO? so*}", "workspace_id", call->row->id, "workspace_name",
                     call->row->name, "push", push, "workspace", status);
}

json_t *handle_stop(const Call *call, GError **error)
{
    g_autoptr(Workspace) workspace = call_workspace(call);
    g_autoptr(json_t) push = NULL;
    return lifecycle_stop(workspace, call->caller, &push, error)
               ? with_status(call, "push", push ? json_incref(push) : json_null(), error)
               : NULL;
}

json_t *handle_pause(const Call *call, GError **error)
{
    g_autoptr(Workspace) workspace = call_workspace(call);
    return provision_await(workspace, &call->caller->wait, error) &&
                   workspace_await_start(workspace, &call->caller->wait, error) &&
                   workspace_pause(workspace, call->row, json_get_flag(call->params, "release"),
                                   error)
               ? handle_get(call, error)
               : NULL;
}

json_t *handle_resume(const Call *call, GError **error)
{
    g_autoptr(Workspace) workspace = call_workspace(call);
    g_autoptr(Lease) lease = provision_await(workspace, &call->caller->wait, error)
                                 ? workspace_lease(workspace, call->caller, NULL, error)
                                 : NULL;
    return lease ? handle_get(call, error) : NULL;
}

Provision *retry_as_called(const Call *call, Workspace *workspace, GError **error)
{
    json_t *setup = json_object_get(call->params, "setup");
    return provision_again(workspace, call->caller, json_is_array(setup) ? setup : NULL,
                           json_get_string(call->params, "git_token"), error);
}

/* Only a provision fetches. The lease then tells how that went. */
static json_t *retry_unfetched(const Call *call, Workspace *workspace, GError **error)
{
    Provision *provision = retry_as_called(call, workspace, error);
    if (provision)
        provision_launch(provision);
    return provision ? handle_resume(call, error) : NULL;
}

json_t *handle_retry(const Call *call, GError **error)
{
    g_autoptr(Workspace) workspace = call_workspace(call);
    json_t *setup = json_object_get(call->params, "setup");
    if (!origin_is_fetched(call->row))
        return retry_unfetched(call, workspace, error);
    return workspace_retry(workspace, call->caller, json_is_array(setup) ? setup : NULL, error)
               ? handle_get(call, error)
               : NULL;
}

json_t *handle_fork(const Call *call, GError **error)
{
    g_autoptr(Workspace) source = call_workspace(call);
    if (!budget_check_fork(source, call->caller, error))
        return NULL;
    g_autoptr(Workspace) fork =
        workspace_fork(source, call->caller, json_get_string(call->params, "name"), error);
    return fork ? describe_workspace(call, fork->id, error) : NULL;
}

json_t *handle_events(const Call *call, GError **error)
{
    return follow_log(call->engine, call->row->id, call->caller,
                      json_get_integer(call->params, "after"),
                      json_get_flag(call->params, "follow"), error)
               ? json_object()
               : NULL;
}

json_t *handle_allow(const Call *call, GError **error)
{
    g_autoptr(Workspace) workspace = call_workspace(call);
    if (!json_get_string(call->params, "workspace") &&
        json_has_string(call->params, "host", call->row->name)) {
        fail(error, ERROR_INVALID, "name the host too, as in `paddock allow %s example.com`",
             call->row->name);
        return NULL;
    }
    g_autofree char *rule =
        workspace_await_start(workspace, &call->caller->wait, error)
            ? workspace_allow(workspace, call->caller, json_get_string(call->params, "host"), error)
            : NULL;
    return with_status(call, "allowed", json_string(rule), error);
}

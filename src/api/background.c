/* A workspace's life over HTTP, where it starts in the background and is deleted without fuss. */
#include "api/handlers.h"
#include "api/harnessbox.h"
#include "engine/amend.h"
#include "engine/choices.h"
#include "engine/create.h"
#include "engine/lifecycle.h"
#include "engine/marks.h"
#include "store/catalog.h"
#include "store/usage.h"

/* It holds the workspace's own id, so that a fork, which copies the choices, is not deleted too. */
#define CHOICE_DELETED "deleted"

void summary_adapt(json_t *summary, const Call *call, const WorkspaceRow *row)
{
    g_autoptr(json_t) choices = choices_of(row);
    const char *harness = json_get_string(choices, "harness");
    const json_t *mount = json_array_get(json_object_get(choices, "mount"), 0);
    Usage usage = {0};
    store_total_usage(call->engine->store, row->id, NULL, &usage, NULL);
    json_object_update_new(
        summary, json_pack("{ss ss ss ss? ss? sf}", "session_id", row->id, "runtime_state",
                           row->state, "harness", harness ? harness : caller_harness(call->caller),
                           "project_id", json_get_string(choices, CHOICE_PROJECT),
                           "file_system_path", json_get_string(mount, "target"), "total_cost_usd",
                           (double)usage.cost / MILLIONTHS));
    if (!row->remote)
        json_object_set_new(summary, "remote", json_string(""));
    if (!row->remote && !*row->folder)
        json_object_set_new(summary, "branch", json_string(""));
}

/* The provision is launched on return, so what is described has not begun. */
json_t *serve_create(const Call *call, GError **error)
{
    for (const char *const *name = STRV("or_nothing", "as_agent"); *name; name++)
        if (json_get_flag(call->params, *name)) {
            fail(error, ERROR_INVALID,
                 "\"%s\" is not for this route, which answers before the setup has run", *name);
            return NULL;
        }
    g_auto(OriginOptions) options = call_origin_options(call);
    g_auto(Creation) creation = {0};
    g_autoptr(Workspace) workspace =
        workspace_begin(call->engine, call->caller, &options, call_extras(call), &creation, error);
    return workspace ? describe_creation(call, workspace, &creation, error) : NULL;
}

json_t *serve_retry(const Call *call, GError **error)
{
    g_autoptr(Workspace) workspace = call_workspace(call);
    Provision *provision = retry_as_called(call, workspace, error);
    json_t *status = provision ? handle_get(call, error) : NULL;
    if (provision)
        provision_launch(provision);
    return status;
}

static bool is_hidden(const Call *call, const WorkspaceRow *row)
{
    g_autoptr(json_t) choices = choices_of(row);
    return json_has_string(choices, CHOICE_DELETED, row->id) &&
           !json_get_flag(call->given, "deleted");
}

GPtrArray *listed_workspaces(const Call *call, GError **error)
{
    GPtrArray *rows = store_workspaces(call->engine->store, call->caller->team_id, error);
    for (guint i = rows ? rows->len : 0; i-- > 0;)
        if (is_hidden(call, rows->pdata[i]))
            g_ptr_array_remove_index(rows, i);
    return rows;
}

json_t *serve_list(const Call *call, GError **error)
{
    g_autoptr(GPtrArray) rows = listed_workspaces(call, error);
    return rows ? list_workspaces(call, rows) : NULL;
}

json_t *serve_get(const Call *call, GError **error)
{
    if (!is_hidden(call, call->row))
        return handle_get(call, error);
    fail(error, ERROR_NOT_FOUND,
         "%s was deleted. Its draft was never pushed, and so is kept: ?deleted=true shows it, and "
         "DELETE with ?force=true discards it",
         call->row->name);
    return NULL;
}

/* HarnessBox's clients expect no refusal, and a draft must not be lost by accident. So one that
 * holds work is stopped and hidden. */
json_t *serve_remove(const Call *call, GError **error)
{
    if (json_is_boolean(json_object_get(call->params, "force")))
        return handle_remove(call, error);
    g_autoptr(Workspace) workspace = call_workspace(call);
    g_autoptr(json_t) push = NULL, id = json_string(workspace->id);
    g_autoptr(WorkspaceRow) row = lifecycle_stop(workspace, call->caller, &push, error)
                                      ? store_workspace(call->engine->store, workspace->id, error)
                                      : NULL;
    if (!row)
        return NULL;
    bool holds_work = lifecycle_has_pending_draft(row) || marks_are_abandoned(workspace);
    return (holds_work ? workspace_amend(workspace, CHOICE_DELETED, id, error)
                       : lifecycle_remove(workspace, REMOVE_BY_FORCE, error))
               ? json_object()
               : NULL;
}

static json_t *refuse_state(const Call *call, const char *verb, GError **error)
{
    fail(error, ERROR_CONFLICT, "%s is in the state \"%s\", and so cannot be %s", call->row->name,
         call->row->state, verb);
    return NULL;
}

/* These two go by the state that the caller found, and only then wait for a start to finish. */

json_t *serve_pause(const Call *call, GError **error)
{
    return g_str_equal(call->row->state, STATE_ACTIVE) ? handle_pause(call, error)
                                                       : refuse_state(call, "paused", error);
}

json_t *serve_resume(const Call *call, GError **error)
{
    return g_str_equal(call->row->state, STATE_ACTIVE) ? refuse_state(call, "resumed", error)
                                                       : handle_resume(call, error);
}

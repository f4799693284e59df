#include <string.h>

#include "api/handlers.h"
#include "engine/allow.h"
#include "engine/choices.h"
#include "engine/create.h"
#include "engine/draft.h"
#include "engine/follow.h"
#include "engine/lifecycle.h"
#include "engine/marks.h"

static const char *draft_state(const WorkspaceRow *row)
{
    if (lifecycle_has_pending_draft(row))
        return "pending";
    return g_str_equal(row->draft_tree, row->base_tree) ? "empty" : "applied";
}

/* What the row alone can tell, so that listing many is quick. */
static json_t *summarize(const WorkspaceRow *row)
{
    const char *branch = row->branch ? row->branch : "";
    if (g_str_has_prefix(branch, "refs/heads/"))
        branch += strlen("refs/heads/");
    return json_pack("{ss ss ss ss ss ss so so so ss? ss}", "workspace_id", row->id,
                     "workspace_name", row->name, "state", row->state, "created_at",
                     row->created_at, "provider", row->provider, "project_id", row->project_id,
                     "folder", json_text(*row->folder ? row->folder : NULL), "subfolder",
                     json_text(row->subfolder), "branch", json_text(branch), "base_commit",
                     row->head_in_mirror ? row->head : NULL, "draft_state", draft_state(row));
}

/* Names only: a value given with --env may be a secret. */
static json_t *variable_names(const WorkspaceRow *row)
{
    g_autoptr(json_t) stored = json_loads(row->variables, 0, NULL);
    g_auto(GStrv) variables = json_to_bytes_list(stored);
    json_t *names = json_array();
    for (char **each = variables; each && *each; each++)
        json_array_append_new(names, json_text_sized(*each, strcspn(*each, "=")));
    return names;
}

static json_t *describe_sessions(Workspace *workspace, GError **error)
{
    g_autoptr(GPtrArray) rows = store_sessions(workspace->engine->store, workspace->id, error);
    json_t *sessions = rows ? json_array() : NULL;
    for (guint i = 0; rows && i < rows->len; i++) {
        const SessionRow *row = rows->pdata[i];
        json_array_append_new(sessions,
                              json_pack("{ss ss ss? ss sI sb}", "session_id", row->id, "harness",
                                        row->harness, "model", row->model, "last_active",
                                        row->last_active, "turns", (json_int_t)row->turn_count,
                                        "running", turns_running(workspace, row->id) > 0));
    }
    return sessions;
}

static json_t *describe_usage(Store *store, const char *id, GError **error)
{
    gint64 calls;
    Tokens tokens;
    if (!store_total_usage(store, id, &calls, &tokens, error))
        return NULL;
    return json_pack("{sI sI sI sI sI}", "calls", (json_int_t)calls, "input_tokens",
                     (json_int_t)tokens.input, "output_tokens", (json_int_t)tokens.output,
                     "cache_read_input_tokens", (json_int_t)tokens.cache_read,
                     "cache_creation_input_tokens", (json_int_t)tokens.cache_write);
}

static json_t *or_empty(json_t *list)
{
    return list ? json_incref(list) : json_array();
}

/* A running sandbox keeps the limits that it started with. */
static void describe_bounds(json_t *status, const Call *call, const WorkspaceRow *row,
                            Workspace *workspace)
{
    g_autoptr(json_t) choices = choices_of(row);
    const Provider *provider = provider_find(row->provider, NULL);
    const char *image = json_get_string(choices, "image");
    Limits limits = choices_limits(choices, call->caller->settings);
    LOCKED(&call->engine->lock);
    json_object_update_new(
        status,
        json_pack(
            "{ss so so? so so sO?}", "image", image ? image : HOST_IMAGE, "network",
            network_describe(choices, call->caller->settings), "limits",
            provider ? limits_describe(workspace->box ? &workspace->box->limits : &limits, provider)
                     : NULL,
            "mounts", or_empty(json_object_get(choices, "mount")), "includes",
            or_empty(json_object_get(choices, "include")), "policy",
            json_object_get(choices, "policy")));
}

json_t *describe_workspace(const Call *call, const char *id, GError **error)
{
    Store *store = call->engine->store;
    g_autoptr(WorkspaceRow) row = store_workspace(store, id, error);
    if (!row)
        return NULL;
    /* Not cancellable: what is being reported has happened, even if the caller has just signalled.
     */
    g_autoptr(json_t) status = summarize(row);
    g_autoptr(Workspace) workspace = workspace_get(call->engine, id);
    if (json_object_set_new(status, "draft",
                            draft_describe(call->engine, row, &wait_forever, error)) ||
        json_object_set_new(status, "sessions", describe_sessions(workspace, error)) ||
        json_object_set_new(status, "usage", describe_usage(store, id, error)))
        return NULL;
    json_object_set_new(status, "unkept_turn", json_boolean(marks_are_abandoned(workspace)));
    json_object_set_new(status, "check", json_null());
    json_object_set_new(status, "env", variable_names(row));
    describe_bounds(status, call, row, workspace);
    return g_steal_pointer(&status);
}

json_t *handle_create(const Call *call, GError **error)
{
    g_auto(OriginOptions) options = call_origin_options(call);
    g_auto(Creation) creation = {0};
    g_autoptr(Workspace) workspace =
        workspace_create(call->engine, call->caller, &options, &creation, error);
    json_t *status = workspace ? describe_workspace(call, workspace->id, error) : NULL;
    json_object_set(status, "left_out", creation.left_out);
    json_object_set_new(status, "pooled", json_boolean(creation.was_pooled));
    return status;
}

json_t *handle_list(const Call *call, GError **error)
{
    g_autoptr(GPtrArray) rows = store_workspaces(call->engine->store, call->caller->team_id, error);
    if (!rows)
        return NULL;
    json_t *list = json_array();
    for (guint i = 0; i < rows->len; i++)
        json_array_append_new(list, summarize(rows->pdata[i]));
    return list;
}

json_t *handle_get(const Call *call, GError **error)
{
    return describe_workspace(call, call->row->id, error);
}

json_t *handle_remove(const Call *call, GError **error)
{
    g_autoptr(Workspace) workspace = workspace_get(call->engine, call->row->id);
    if (!lifecycle_remove(workspace,
                          json_get_flag(call->params, "force") ? REMOVE_BY_FORCE : REMOVE_IF_SAFE,
                          error))
        return NULL;
    return json_pack("{ss ss}", "workspace_id", call->row->id, "workspace_name", call->row->name);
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
    g_autoptr(Workspace) workspace = workspace_get(call->engine, call->row->id);
    if (!json_get_string(call->params, "workspace") &&
        json_has_string(call->params, "host", call->row->name)) {
        fail(error, ERROR_INVALID, "name the host too, as in `paddock allow %s example.com`",
             call->row->name);
        return NULL;
    }
    g_autofree char *rule =
        workspace_allow(workspace, json_get_string(call->params, "host"), error);
    json_t *status = rule ? describe_workspace(call, call->row->id, error) : NULL;
    return status ? json_pack("{so ss}", "workspace", status, "allowed", rule) : NULL;
}

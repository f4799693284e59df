#include "api/handlers.h"
#include "engine/push.h"
#include "engine/sync.h"
#include "store/sessions.h"

#define CONFLICTS_TOLD 200

json_t *handle_push(const Call *call, GError **error)
{
    PushRequest request = {
        .message = json_get_string(call->params, "message"),
        .token = json_get_string(call->params, "git_token"),
        .opens_request = json_get_flag(call->params, "pr"),
        .includes_uncommitted = json_get_flag(call->params, "include_uncommitted"),
        .demand = call_demand(call),
    };
    g_autoptr(Workspace) workspace = call_workspace(call);
    return with_status(call, "push", draft_push(workspace, call->caller, &request, error), error);
}

/* Whoever pushed chose the names, so they go in as quoted strings. */
static char *conflict_prompt(const json_t *conflicts)
{
    GString *prompt =
        g_string_new(CONFLICT_PROMPT ", and these files, from the top of the project, conflict:\n");
    for (size_t i = 0; i < MIN(json_array_size(conflicts), CONFLICTS_TOLD); i++) {
        g_autofree char *quoted = json_to_line(json_array_get(conflicts, i));
        g_string_append_printf(prompt, "- %s\n", quoted);
    }
    if (json_array_size(conflicts) > CONFLICTS_TOLD)
        g_string_append(prompt, "There are more. Search for the markers.\n");
    g_string_append(
        prompt,
        "Resolve each so that both sides keep their purpose, and remove the markers. Between "
        "<<<<<<< and ======= is this work, and from there to >>>>>>> are the new commits. A file "
        "without markers is binary, or was deleted or moved on one side: check that it is as it "
        "should be. No merge is in progress in git, and there is no need to commit.");
    return g_string_free(prompt, FALSE);
}

/* The sync stands whatever becomes of the turn, so a turn that cannot start is part of the result.
 */
static json_t *hand_to_agent(const Call *call, const json_t *conflicts)
{
    g_autofree char *prompt = conflict_prompt(conflicts);
    g_autoptr(GError) cause = NULL;
    json_t *result = converse(call, prompt, &cause);
    return result ? result : json_pack("{so}", "error", json_text(cause->message));
}

json_t *handle_sync(const Call *call, GError **error)
{
    g_autoptr(Workspace) workspace = call_workspace(call);
    g_autoptr(json_t) sync =
        workspace_sync(workspace, call->caller, json_get_string(call->params, "git_token"), error);
    g_autoptr(GPtrArray) sessions =
        sync ? store_sessions(call->engine->store, call->row->id, error) : NULL;
    if (!sessions)
        return NULL;
    json_t *conflicts = json_object_get(sync, "conflicts");
    bool needs_agent =
        json_array_size(conflicts) && sessions->len && !json_get_flag(call->params, "no_agent");
    g_autoptr(json_t) result = needs_agent ? hand_to_agent(call, conflicts) : json_object();
    json_t *status = describe_workspace(call, call->row->id, error);
    if (json_object_set_new(result, "workspace", status))
        return NULL;
    /* Only a turn that ran to its end has seen to the conflicts that have no markers. */
    bool was_seen_to =
        needs_agent && !json_get_string(result, "error") && !json_get_flag(result, "stopped");
    json_object_set(sync, "unresolved",
                    was_seen_to ? json_object_get(status, "conflicts") : conflicts);
    json_object_set(result, "sync", sync);
    return g_steal_pointer(&result);
}

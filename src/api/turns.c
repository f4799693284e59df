#include "api/handlers.h"
#include "engine/create.h"
#include "engine/follow.h"
#include "engine/lifecycle.h"
#include "store/events.h"

static TurnRequest turn_request(const Call *call)
{
    return (TurnRequest){
        .prompt = json_get_string(call->params, "prompt"),
        .harness = json_get_string(call->params, "harness"),
        .model = json_get_string(call->params, "model"),
        .new_session = json_get_flag(call->params, "new_session"),
    };
}

/* A turn that fails is still a result, because its workspace may hold work. */
static json_t *report(const Call *call, const Turn *turn, GError **error)
{
    json_t *status = describe_workspace(call, turn->workspace->id, error);
    if (!status)
        return NULL;
    return json_pack("{so ss sO? sb so}", "workspace", status, "session_id", turn->session->id,
                     "kept", turn->kept, "stopped", turn->was_stopped, "error",
                     json_text(turn->error ? turn->error->message : NULL));
}

json_t *handle_prompt(const Call *call, GError **error)
{
    return converse(call, json_get_string(call->params, "prompt"), error);
}

json_t *converse(const Call *call, const char *prompt, GError **error)
{
    TurnRequest request = turn_request(call);
    request.prompt = prompt;
    gint64 after = events_last(call->engine->store, call->row->id);
    g_autoptr(Workspace) workspace = workspace_get(call->engine, call->row->id);
    g_autoptr(Turn) turn = turn_start(workspace, call->caller, &request, error);
    return turn && follow_turn(turn, call->caller, after, error) ? report(call, turn, error) : NULL;
}

json_t *handle_task(const Call *call, GError **error)
{
    TurnRequest request = turn_request(call);
    g_auto(OriginOptions) options = call_origin_options(call);
    g_auto(Creation) creation = {0};
    g_autoptr(Workspace) workspace =
        turn_check(call->caller, &request, error)
            ? workspace_create(call->engine, call->caller, &options, &creation, error)
            : NULL;
    if (!workspace)
        return NULL;
    g_autoptr(Turn) turn = turn_start(workspace, call->caller, &request, error);
    if (!turn) {
        if (!creation.was_pooled)
            lifecycle_remove(workspace, REMOVE_WITHOUT_TRACE, NULL);
        return NULL;
    }
    if (!follow_turn(turn, call->caller, 0, error))
        return NULL;
    /* If the model never answered, there is nothing in the workspace to come back to. */
    if (turn->error && !turn->was_answered && !creation.was_pooled &&
        lifecycle_remove(workspace, REMOVE_WITHOUT_TRACE, NULL)) {
        g_propagate_error(error, g_error_copy(turn->error));
        return NULL;
    }
    return report(call, turn, error);
}

json_t *handle_cancel(const Call *call, GError **error)
{
    g_autoptr(Workspace) workspace = workspace_get(call->engine, call->row->id);
    guint stopped = turns_stop(workspace, &call->caller->wait);
    json_t *status = describe_workspace(call, call->row->id, error);
    return status ? json_pack("{so si}", "workspace", status, "stopped", (int)stopped) : NULL;
}

#include "api/handlers.h"
#include "engine/amend.h"
#include "engine/create.h"
#include "engine/follow.h"
#include "engine/lifecycle.h"
#include "engine/queue.h"
#include "engine/undo.h"

static TurnRequest turn_request(const Call *call, const char *prompt,
                                const ConsoleRequest *terminal)
{
    return (TurnRequest){
        .prompt = prompt,
        .attachments = json_object_get(call->params, "attachments"),
        .terminal = terminal,
        .harness = json_get_string(call->params, "harness"),
        .model = json_get_string(call->params, "model"),
        .session = json_get_string(call->params, "session"),
        .new_session = json_get_flag(call->params, "new_session"),
        .asks = json_get_flag(call->params, "ask"),
    };
}

/* A turn that fails is still a result, because its workspace may hold work. */
static json_t *report(const Call *call, const Turn *turn, bool is_done, GError **error)
{
    json_t *status = describe_workspace(call, turn->workspace->id, error);
    json_t *result =
        status ? json_pack("{so ss}", "workspace", status, "session_id", turn->session_id) : NULL;
    if (result && is_done)
        json_object_update_new(
            result, json_pack("{sO? sb so}", "kept", turn->kept, "stopped", turn->was_stopped,
                              "error", json_text(turn->error ? turn->error->message : NULL)));
    if (result && turn->console)
        json_object_update_new(result,
                               json_pack("{so sb si}", "remarks", follow_remarks(turn), "detached",
                                         !is_done, "exit_status", is_done ? turn->exit_status : 0));
    return result;
}

/* A workspace that was made for this turn goes again, if there is nothing in it to come back to. */
static json_t *take_turn(const Call *call, Workspace *workspace, const TurnRequest *request,
                         bool is_new, GError **error)
{
    const Caller *caller = call->caller;
    g_autoptr(Turn) turn =
        is_new || workspace_set_budget(workspace, json_object_get(call->params, "budget"), error)
            ? turn_start(workspace, caller, request, error)
            : NULL;
    if (!turn || !follow_await_start(turn, caller, error)) {
        if (is_new)
            lifecycle_remove(workspace, REMOVE_WITHOUT_TRACE, NULL);
        return NULL;
    }
    if (turn->console)
        return report(call, turn,
                      console_view(turn->console, caller, request->terminal->window, turn->done),
                      error);
    if (!follow_turn(turn, caller, is_new, error))
        return NULL;
    if (is_new && turn->error && !turn->was_answered && !json_get_flag(call->params, "own_login") &&
        lifecycle_remove(workspace, REMOVE_WITHOUT_TRACE, NULL)) {
        g_propagate_error(error, g_error_copy(turn->error));
        return NULL;
    }
    return report(call, turn, true, error);
}

static json_t *go_on(const Call *call, const TurnRequest *request, GError **error)
{
    g_autoptr(Workspace) workspace = workspace_get(call->engine, call->row->id);
    return take_turn(call, workspace, request, false, error);
}

static json_t *begin_anew(const Call *call, const TurnRequest *request, GError **error)
{
    g_auto(OriginOptions) options = call_origin_options(call);
    g_auto(Creation) creation = {0};
    g_autoptr(Workspace) workspace =
        turn_check(call->caller, request, json_get_flag(call->params, "own_login"), error)
            ? workspace_create(call->engine, call->caller, &options, &creation, error)
            : NULL;
    return workspace ? take_turn(call, workspace, request, !creation.was_pooled, error) : NULL;
}

json_t *converse(const Call *call, const char *prompt, GError **error)
{
    TurnRequest request = turn_request(call, prompt, NULL);
    return go_on(call, &request, error);
}

json_t *handle_prompt(const Call *call, GError **error)
{
    return converse(call, json_get_string(call->params, "prompt"), error);
}

json_t *handle_task(const Call *call, GError **error)
{
    TurnRequest request = turn_request(call, json_get_string(call->params, "prompt"), NULL);
    return begin_anew(call, &request, error);
}

json_t *handle_attach(const Call *call, GError **error)
{
    g_auto(GStrv) arguments = call_bytes_list(call, "argv");
    ConsoleRequest terminal = {json_get_string(call->params, "terminal"),
                               (uint32_t)json_get_integer(call->params, "window"), arguments};
    TurnRequest request = turn_request(call, NULL, &terminal);
    return (call->row ? go_on : begin_anew)(call, &request, error);
}

/* `*ret` stays NULL if the call names none. */
static bool named_session(const Call *call, const Workspace *workspace, SessionRow **ret,
                          GError **error)
{
    const char *text = json_get_string(call->params, "session");
    return !text || (*ret = session_find(workspace, text, error));
}

json_t *handle_cancel(const Call *call, GError **error)
{
    g_autoptr(Workspace) workspace = workspace_get(call->engine, call->row->id);
    g_autoptr(SessionRow) session = NULL;
    if (!named_session(call, workspace, &session, error))
        return NULL;
    return with_status(
        call, "stopped",
        json_integer(turns_stop(workspace, session ? session->id : NULL, &call->caller->wait)),
        error);
}

json_t *handle_answer(const Call *call, GError **error)
{
    g_autoptr(Workspace) workspace = workspace_get(call->engine, call->row->id);
    g_autoptr(SessionRow) session = NULL;
    if (!named_session(call, workspace, &session, error))
        return NULL;
    const char *request = json_get_string(call->params, "request");
    g_autoptr(GPtrArray) turns = turns_list(workspace, session ? session->id : NULL);
    for (guint i = turns->len; i-- > 0;)
        if (!requests_have(&((Turn *)turns->pdata[i])->requests, request))
            g_ptr_array_remove_index(turns, i);
    /* A yes that was meant for one agent must not go to another. */
    if (turns->len == 1)
        return with_status(
            call, "answer",
            turn_answer(turns->pdata[0], request, json_get_string(call->params, "text"), error),
            error);
    if (turns->len)
        fail(error, ERROR_INVALID,
             "%2$u sessions in %1$s are waiting. Name one with --session; `paddock status %1$s` "
             "lists them",
             call->row->name, turns->len);
    else
        fail(error, ERROR_NOT_FOUND, "%s is not waiting for %s answer", call->row->name,
             request ? "that" : "an");
    return NULL;
}

json_t *handle_undo(const Call *call, GError **error)
{
    g_autoptr(Workspace) workspace = workspace_get(call->engine, call->row->id);
    return with_status(call, "undone", turn_undo(workspace, call->caller, error), error);
}

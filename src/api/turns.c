#include <signal.h>

#include "api/handlers.h"

#include "engine/approval.h"
#include "engine/budget.h"
#include "engine/create.h"
#include "engine/follow.h"
#include "engine/lifecycle.h"
#include "engine/proof.h"
#include "engine/queue.h"
#include "engine/repair.h"
#include "engine/spending.h"
#include "engine/undo.h"
#include "environment/environment.h"
#include "store/checks.h"
#include "store/events.h"
#include "store/usage.h"

static TurnRequest turn_request(const Call *call, const char *prompt,
                                const ConsoleRequest *terminal)
{
    return (TurnRequest){
        .prompt = prompt,
        .message_id = json_get_string(call->params, "message_id"),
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
    if (result && !turn->console)
        json_object_update_new(
            result, json_pack("{sf sO? sO?}", "cost_usd", (double)turn->cost / MILLIONTHS, "check",
                              turn->check ? json_object_get(status, "check") : NULL, "report",
                              turn->report));
    if (result && turn->console && is_done && turn->will_check)
        json_object_set_new(result, "check_after", json_integer(turn->replied_at));
    if (result && turn->console)
        json_object_update_new(result,
                               json_pack("{so sb si}", "remarks", follow_remarks(turn), "detached",
                                         !is_done, "exit_status", is_done ? turn->exit_status : 0));
    return result;
}

/* The caller asks the person, approves by a call of its own, and then signals. Any signal but
 * SIGCONT gives the message up. */
static bool offer(const Call *call, const Workspace *workspace, const json_t *proposal,
                  GError **error)
{
    const Caller *caller = call->caller;
    g_autoptr(WorkspaceRow) row = store_workspace(call->engine->store, workspace->id, NULL);
    if (!row || !json_get_flag(call->params, "offer") ||
        !store_note_offer(call->engine->store, row->project_id))
        return true;
    g_autofree char *lines = environment_describe(proposal);
    g_autoptr(json_t) event = event_new(
        EVENT_STATUS, row->id,
        event_status_message("environment.offered",
                             json_pack("{ss ss ss}", "workspace_id", row->id, "id",
                                       json_get_string(proposal, "id"), "description", lines)));
    return (caller->send_event(caller, event) && caller->take_signal(caller) == SIGCONT) ||
           fail(error, ERROR_CANCELLED, "interrupted");
}

static bool get_ready(const Call *call, Workspace *workspace, const TurnRequest *request,
                      bool is_new, GError **error)
{
    const Caller *caller = call->caller;
    if (!is_new &&
        !budget_change(workspace, caller, json_object_get(call->params, "budget"), error))
        return false;
    TurnKind kind = request->kind ? request->kind : proof_kind_of(request->prompt);
    if ((kind == TURN_VERIFY && !spending_admit_check(workspace, caller, error)) ||
        (kind == TURN_TEST && !spending_admit(workspace, caller, error)))
        return false;
    bool is_for_agent = kind == TURN_MESSAGE;
    g_autoptr(json_t) proposal = is_for_agent ? approval_volunteer(workspace, call->caller) : NULL;
    return !proposal || offer(call, workspace, proposal, error);
}

/* A workspace that was made for this turn goes again, if there is nothing in it to come back to. */
static json_t *take_turn(const Call *call, Workspace *workspace, const TurnRequest *request,
                         bool is_new, GError **error)
{
    const Caller *caller = call->caller;
    gint64 before = is_new ? 0 : events_last(call->engine->store, workspace->id);
    g_autoptr(Turn) turn = get_ready(call, workspace, request, is_new, error)
                               ? turn_start(workspace, caller, request, error)
                               : NULL;
    if (!turn || !follow_await_start(turn, caller, error)) {
        if (is_new)
            lifecycle_remove(workspace, REMOVE_WITHOUT_TRACE, NULL);
        return NULL;
    }
    if (turn->console)
        return report(call, turn,
                      console_view(turn->console, caller, request->terminal->window, turn->replied),
                      error);
    if (!follow_turn(turn, caller, turn->was_queued ? ITS_START : before, error))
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
    g_autoptr(Workspace) workspace = call_workspace(call);
    return take_turn(call, workspace, request, false, error);
}

static json_t *begin_anew(const Call *call, const TurnRequest *request, GError **error)
{
    g_auto(OriginOptions) options = call_origin_options(call);
    g_auto(Creation) creation = {0};
    bool is_errand = proof_kind_of(request->prompt) != TURN_MESSAGE;
    const Harness *harness =
        is_errand
            ? NULL
            : turn_check(call->caller, request,
                         options.provider ? options.provider : call->caller->settings->provider,
                         json_get_flag(call->params, "own_login"), error);
    /* A setup that fails should do so before the first message. */
    options.is_lazy =
        harness && !harness->program && !json_array_size(json_object_get(call->params, "setup"));
    g_autoptr(Workspace) workspace =
        is_errand || harness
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
    g_autoptr(Workspace) workspace = call_workspace(call);
    g_autoptr(SessionRow) session = NULL;
    if (!named_session(call, workspace, &session, error))
        return NULL;
    return with_status(
        call, "stopped",
        json_integer(turns_stop(workspace, session ? session->id : NULL, &call->caller->wait)),
        error);
}

/* A yes starts the repair, which this call then follows as it would a message. */
static json_t *answer_repair(const Call *call, Workspace *workspace, json_t *check,
                             const json_t *question, GError **error)
{
    const char *text = json_get_string(call->params, "text");
    g_autofree char *guidance = NULL;
    if (!repair_read_answer(check, text, &guidance, error))
        return NULL;
    g_autoptr(json_t) answer =
        json_pack("{sO ss s[s] si}", "request_id", json_object_get(question, "request_id"),
                  "behavior", guidance ? "allow" : "deny", "answers", text, "remaining", 0);
    if (!guidance) {
        repair_decline(workspace, check);
        return with_status(call, "answer", g_steal_pointer(&answer), error);
    }
    TurnRequest request = {guidance, .session = json_get_string(question, "session_id"),
                           .kind = TURN_REPAIR};
    json_t *result = take_turn(call, workspace, &request, false, error);
    json_object_set(result, "answer", answer);
    return result;
}

/* The turns of that session that await an answer to that request. NULL stands for any. */
static GPtrArray *turns_awaiting(Workspace *workspace, const char *session_id,
                                 const char *request_id)
{
    GPtrArray *turns = turns_list(workspace, session_id);
    for (guint i = turns->len; i-- > 0;)
        if (!requests_have(&((Turn *)turns->pdata[i])->requests, request_id))
            g_ptr_array_remove_index(turns, i);
    return turns;
}

json_t *handle_answer(const Call *call, GError **error)
{
    g_autoptr(Workspace) workspace = call_workspace(call);
    g_autoptr(SessionRow) session = NULL;
    if (!named_session(call, workspace, &session, error))
        return NULL;
    const char *request = json_get_string(call->params, "request");
    g_autoptr(GPtrArray) turns = turns_awaiting(workspace, session ? session->id : NULL, request);
    g_autoptr(json_t) check = evidence_now(workspace), question = repair_question(check);
    bool is_open = question && (!session || json_has_string(question, "session_id", session->id)) &&
                   (!request || json_has_string(question, "request_id", request));
    /* A yes that was meant for one agent must not go to another. */
    if (is_open && !turns->len)
        return answer_repair(call, workspace, check, question, error);
    if (!is_open && turns->len == 1)
        return with_status(
            call, "answer",
            turn_answer(turns->pdata[0], request, json_get_string(call->params, "text"), error),
            error);
    if (turns->len)
        fail(error, ERROR_INVALID,
             "%2$u sessions in %1$s are waiting. Name one with --session; `paddock status %1$s` "
             "lists them",
             call->row->name, turns->len + is_open);
    else
        fail(error, ERROR_NOT_FOUND, "%s is not waiting for %s answer", call->row->name,
             request ? "that" : "an");
    return NULL;
}

static bool is_question(Turn *turn, const char *id)
{
    g_autoptr(json_t) requests = requests_list(&turn->requests);
    for (size_t i = 0; i < json_array_size(requests); i++)
        if (json_has_string(json_array_get(requests, i), "request_id", id))
            return json_has_string(json_array_get(requests, i), "type", "question");
    return false;
}

static bool give_permission(const Call *call, const char *behavior, GError **error)
{
    const char *id = json_get_string(call->params, "request_id");
    g_autoptr(Workspace) workspace = call_workspace(call);
    g_autoptr(GPtrArray) turns = turns_awaiting(workspace, NULL, id);
    if (!turns->len)
        return fail(error, ERROR_INVALID, "no agent awaits an answer to that request_id");
    /* Agents choose the ids, and a yes that was meant for one must not go to another. */
    if (turns->len > 1)
        return fail(error, ERROR_CONFLICT,
                    "%u agents have a request with that id. Use /answer, and name the session",
                    turns->len);
    if (is_question(turns->pdata[0], id))
        return fail(error, ERROR_CONFLICT, "that is a question. Send its answer to /answer");
    g_autoptr(json_t) outcome = turn_answer(turns->pdata[0], id, behavior, error);
    return outcome != NULL;
}

json_t *handle_permission(const Call *call, GError **error)
{
    const char *behavior = json_get_string(call->params, "behavior");
    if (behavior && !g_strv_contains(STRV("allow", "deny"), behavior))
        fail(error, ERROR_INVALID, "\"behavior\" must be allow or deny");
    else if (give_permission(call, behavior ? behavior : "allow", error))
        return json_pack("{ss}", "status", "ok");
    return NULL;
}

json_t *handle_undo(const Call *call, GError **error)
{
    g_autoptr(Workspace) workspace = call_workspace(call);
    return with_status(call, "undone", turn_undo(workspace, call->caller, error), error);
}

json_t *handle_verify(const Call *call, GError **error)
{
    TurnRequest request = {.kind = TURN_VERIFY,
                           .is_cold = json_get_flag(call->params, "cold"),
                           .may_repair = json_get_flag(call->params, "repair")};
    g_autoptr(json_t) environment = approval_require(call->engine, call->row, error);
    return environment ? go_on(call, &request, error) : NULL;
}

json_t *handle_follow(const Call *call, GError **error)
{
    g_autoptr(Workspace) workspace = call_workspace(call);
    g_autoptr(SessionRow) session =
        session_find(workspace, json_get_string(call->params, "session"), error);
    if (!session)
        return NULL;
    gint64 after = json_get_integer(call->params, "after");
    g_autoptr(GPtrArray) turns = turns_list(workspace, session->id);
    Turn *turn = turns->len ? turns->pdata[0] : NULL;
    bool is_running = turn && flag_is_raised(turn->begun) && turn->after < after;
    if (is_running ? !follow_turn(turn, call->caller, after, error)
                   : !follow_log(call->engine, workspace->id, call->caller, after, false, error))
        return NULL;
    return with_status(call, "session_id", json_string(session->id), error);
}

#include "engine/turn.h"

#include "engine/attachments.h"
#include "engine/conversation.h"
#include "engine/keep.h"
#include "engine/marks.h"
#include "engine/states.h"
#include "engine/work.h"
#include "store/events.h"

Turn *turn_new(Workspace *workspace, const Caller *caller)
{
    Turn *turn = g_atomic_rc_box_new(Turn);
    *turn = (Turn){.workspace = workspace_ref(workspace),
                   .stop = flag_new(),
                   .begun = flag_new(),
                   .done = flag_new()};
    turn->caller = caller_copy(caller, turn->stop);
    requests_init(&turn->requests);
    return turn;
}

static void turn_clear(void *data)
{
    Turn *turn = data;
    workspace_unref(turn->workspace);
    caller_free_copy(turn->caller);
    console_free(turn->console);
    requests_clear(&turn->requests);
    g_free(turn->session_id);
    g_free(turn->model);
    g_free(turn->prompt);
    json_decref(turn->attachments);
    close(turn->stop);
    close(turn->begun);
    close(turn->done);
    g_clear_error(&turn->error);
    json_decref(turn->kept);
}

Turn *turn_ref(Turn *turn)
{
    return g_atomic_rc_box_acquire(turn);
}

void turn_unref(Turn *turn)
{
    if (turn)
        g_atomic_rc_box_release_full(turn, turn_clear);
}

json_t *turn_answer(Turn *turn, const char *request_id, const char *text, GError **error)
{
    /* Or what the agent does with the answer could be logged before it. */
    LOCKED(&turn->logging);
    json_t *outcome = requests_answer(&turn->requests, request_id, text, error);
    if (outcome && !json_get_integer(outcome, "remaining"))
        events_append(turn->workspace->engine->store, turn->workspace->id,
                      EVENT_PERMISSION_RESOLVED, turn->session_id,
                      json_pack("{so}", "metadata", json_deep_copy(outcome)), NULL);
    return outcome;
}

static void work_clear(Work *work)
{
    if (work->grant)
        grant_watch(work->grant, -1);
    lease_free(work->lease);
    session_row_free(work->session);
    if (work->attachments)
        g_array_unref(work->attachments);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Work, work_clear)

static bool begin(Work *work, GError **error)
{
    Turn *turn = work->turn;
    Workspace *workspace = turn->workspace;
    Store *store = workspace->engine->store;
    const Caller *caller = turn->caller;
    turn->after = events_last(store, workspace->id);
    work->lease = (turn->wants_fresh_sandbox ? workspace_lease_fresh : workspace_lease)(
        workspace, caller, turn->harness->program, error);
    /* Only now is it as the turns before this one have left it. */
    work->session = work->lease ? store_session(store, turn->session_id, error) : NULL;
    work->attachments =
        work->session ? attachments_deliver(work->lease->box, turn->attachments, error) : NULL;
    if (!work->attachments)
        return false;
    if (turn->model)
        string_replace(&work->session->model, turn->model);
    work->grant = gate_grant(work->lease->box->gate, turn->session_id);
    grant_take_keys(work->grant, caller_variables(caller), caller->settings);
    /* A terminal interface shows such trouble itself, and the person may want to stay in it. */
    grant_watch(work->grant, turn->console ? -1 : turn->stop);
    return store_total_usage(store, workspace->id, turn->session_id, &work->used_before, error) &&
           store_begin_turn(store, work->session, caller->person_id, &work->id, &work->number,
                            error);
}

static void announce(const Work *work)
{
    const Turn *turn = work->turn;
    json_t *metadata = json_pack("{ss ss ss sI}", "conversation_id", turn->session_id,
                                 "workspace_id", turn->workspace->id, "harness",
                                 turn->harness->name, "turn_number", (json_int_t)work->number);
    if (work->attachments->len)
        json_object_set_new(metadata, "attachments", attachments_describe(work->attachments));
    if (turn->console)
        work_log(work, EVENT_STATUS, event_status_message("terminal.started", metadata));
    else
        work_log(work, EVENT_USER_PROMPT,
                 json_pack("{s[{ss ss}] so}", "content", "type", "text", "text", turn->prompt,
                           "metadata", metadata));
}

static void withdraw_requests(const Work *work)
{
    g_autoptr(json_t) unanswered = requests_withdraw(&work->turn->requests);
    for (size_t i = 0; i < json_array_size(unanswered); i++)
        work_log(work, EVENT_PERMISSION_RESOLVED,
                 json_pack("{s{ss ss}}", "metadata", "request_id",
                           json_get_string(json_array_get(unanswered, i), "request_id"), "behavior",
                           "withdrawn"));
}

static void keep_work(const Work *work, Snapshot *start)
{
    Turn *turn = work->turn;
    GError *cause = NULL;
    turn->kept = keep_changes(work->lease, &(Selection){.since = start}, &wait_forever, &cause);
    if (turn->kept)
        mark_clear(turn->workspace, turn->session_id);
    else
        fail_prefix(&cause, "cannot keep the agent's work");
    work_note_failure(work, &cause);
}

/* Returns whether the sandbox now holds nothing of the turn's that is not stored too. */
static bool record(const Work *work)
{
    Turn *turn = work->turn;
    GError *cause = NULL;
    g_autofree char *conversation = NULL;
    bool is_saved =
        conversation_save(work->lease, turn->harness, work->session, &conversation, &cause);
    work_note_failure(work, &cause);
    state_record_time(turn->workspace);
    TurnTrees trees = {json_get_string(turn->kept, "previous_tree"),
                       json_get_string(turn->kept, "tree"), conversation};
    is_saved &=
        store_end_turn(turn->workspace->engine->store, work->session, work->id, &trees, &cause);
    work_note_failure(work, &cause);
    return is_saved && turn->kept;
}

/* By the gateway's meter, whatever the agent says. */
static void report_cost(const Work *work, json_t *ending)
{
    const Workspace *workspace = work->turn->workspace;
    Store *store = workspace->engine->store;
    const char *session_id = work->session->id;
    Usage total = work->used_before;
    const Usage *before = &work->used_before;
    grant_settle(work->grant);
    store_total_usage(store, workspace->id, session_id, &total, NULL);
    Usage own = {{total.tokens.input - before->tokens.input,
                  total.tokens.output - before->tokens.output,
                  total.tokens.cache_read - before->tokens.cache_read,
                  total.tokens.cache_write - before->tokens.cache_write},
                 total.calls - before->calls,
                 total.cost - before->cost,
                 total.is_estimate};
    json_object_set_new(json_object_get(ending, "metadata"), "usage", usage_describe(&own));
    json_object_set_new(ending, "cost_usd", json_real((double)total.cost / MILLIONTHS));
    work_log(work, EVENT_COST_UPDATE,
             json_pack("{s{sO sI so}}", "metadata", "total_cost_usd",
                       json_object_get(ending, "cost_usd"), "turn_count",
                       (json_int_t)work->session->turn_count + 1, "per_model",
                       store_usage_by_model(store, workspace->id, session_id)));
}

static void end_sandbox(Workspace *workspace)
{
    LOCKED(&workspace->lock);
    workspace_discard_box(workspace);
    state_move(workspace, STATE_PAUSED, NULL, NULL);
}

static void finish(const Work *work, json_t *account, gint64 started)
{
    Turn *turn = work->turn;
    json_t *ending = account ? account : json_pack("{s{}}", "metadata");
    report_cost(work, ending);
    if (record(work) && turn->wants_fresh_sandbox)
        end_sandbox(turn->workspace);

    /* Last, because this event says that all the above is on disk. */
    json_t *metadata = json_object_get(ending, "metadata");
    json_object_del(ending, "error_message");
    json_object_set_new(ending, "duration_ms", json_integer(now_ms() - started));
    json_object_set_new(metadata, "is_error", json_boolean(turn->error));
    json_object_set_new(metadata, "stopped", json_boolean(turn->was_stopped));
    json_object_set_new(metadata, "turn_number", json_integer(work->number));
    json_object_set(metadata, "draft_tree", json_object_get(turn->kept, "tree"));
    if (turn->error) {
        json_object_set_new(ending, "error_message", json_text(turn->error->message));
        work_log(work, EVENT_ERROR,
                 json_pack("{sO}", "error_message", json_object_get(ending, "error_message")));
    }
    work_log(work, EVENT_TURN_ENDED, ending);
}

void turn_run(Turn *turn)
{
    g_auto(Work) work = {turn};
    if (!begin(&work, &turn->error))
        return;
    gint64 started = now_ms();
    flag_raise(turn->begun);
    announce(&work);
    GError *cause = NULL;
    g_autoptr(Snapshot) start = mark_set(work.lease, turn->session_id, &cause);
    work_note_failure(&work, &cause);
    json_t *account = start ? work_do(&work) : NULL;
    withdraw_requests(&work);
    if (start)
        keep_work(&work, start);
    finish(&work, account, started);
}

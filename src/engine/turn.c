#include "engine/turn.h"

#include "engine/attachments.h"
#include "engine/builtin.h"
#include "engine/conversation.h"
#include "engine/drive.h"
#include "engine/gates.h"
#include "engine/marks.h"
#include "engine/spending.h"
#include "engine/states.h"
#include "engine/step.h"
#include "store/events.h"
#include "store/teams.h"

Turn *turn_new(Workspace *workspace, const Caller *caller)
{
    Turn *turn = g_atomic_rc_box_new(Turn);
    *turn = (Turn){.workspace = workspace_ref(workspace),
                   .stop = flag_new(),
                   .begun = flag_new(),
                   .replied = flag_new(),
                   .done = flag_new(),
                   .agent_gone = flag_new()};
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
    g_free(turn->message_id);
    g_free(turn->prompt);
    json_decref(turn->attachments);
    close(turn->stop);
    close(turn->begun);
    close(turn->replied);
    close(turn->done);
    close(turn->agent_gone);
    json_decref(turn->retried);
    json_decref(turn->check);
    json_decref(turn->report);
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

json_t *turn_describe_sender(const Turn *turn)
{
    g_autofree char *user =
        store_person_name(turn->workspace->engine->store, turn->caller->person_id);
    return json_pack("{ss? ss*}", "user", user, "message_id", turn->message_id);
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

static Gate *find_gate(const Work *work, GError **error)
{
    const Turn *turn = work->turn;
    return work->lease && !work_is_builtin(work)
               ? gate_ref(work->lease->box->gate)
               : gate_for_engine(turn->workspace, turn->caller, error);
}

static bool begin(Work *work, GError **error)
{
    Turn *turn = work->turn;
    Workspace *workspace = turn->workspace;
    Store *store = workspace->engine->store;
    const Caller *caller = turn->caller;
    bool needs_sandbox = !work_is_builtin(work) || json_array_size(turn->attachments);
    if (needs_sandbox && !work_lease(work, error))
        return false;
    /* Only now is it as the turns before this one have left it. */
    work->session = store_session(store, turn->session_id, error);
    work->gate = work->session ? find_gate(work, error) : NULL;
    if (!work->gate)
        return false;
    work->attachments = needs_sandbox
                            ? attachments_deliver(work->lease->box, turn->attachments, error)
                            : g_array_new(FALSE, FALSE, sizeof(Attachment));
    if (!work->attachments)
        return false;
    if (turn->model)
        string_replace(&work->session->model, turn->model);
    work->grant = gate_grant(work->gate, turn->session_id);
    grant_borrow_keys(work->grant, caller_variables(caller), caller->loans, caller->settings);
    /* A terminal interface shows such trouble itself, and the person may want to stay in it. */
    grant_watch(work->grant, turn->console ? -1 : turn->stop);
    return spending_begin_round(workspace, caller, work->grant, work->session->model, error) &&
           store_total_usage(store, workspace->id, turn->session_id, &work->used_before, error) &&
           store_begin_turn(store, work->session, caller->person_id, &work->id, &work->number,
                            error);
}

static void announce(const Work *work)
{
    const Turn *turn = work->turn;
    json_t *metadata = json_pack("{ss ss ss sI}", "conversation_id", turn->session_id,
                                 "workspace_id", turn->workspace->id, "harness",
                                 turn->harness->name, "turn_number", (json_int_t)work->number);
    if (turn->repair_round)
        json_object_set_new(metadata, "repair_round", json_integer(turn->repair_round));
    else
        json_object_update_new(metadata, turn_describe_sender(turn));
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

static void serve_tools(Turn *turn, Work *work)
{
    if (!work)
        flag_raise(turn->agent_gone);
    LOCKED(&turn->serving);
    flag_lower(turn->agent_gone);
    turn->work = work;
}

static json_t *have_agent_work(Work *work)
{
    GError *cause = NULL;
    if (work_is_builtin(work))
        return builtin_work(work);
    if (!work_open(work, &cause)) {
        work_note_failure(work, &cause);
        return NULL;
    }
    serve_tools(work->turn, work);
    json_t *account = drive_agent(work);
    serve_tools(work->turn, NULL);
    return account;
}

/* What a turn that never opened the sandbox has kept. */
static json_t *keep_nothing(const Work *work, GError **error)
{
    const Workspace *workspace = work->turn->workspace;
    g_autoptr(WorkspaceRow) row = store_workspace(workspace->engine->store, workspace->id, error);
    return row && work_credit(work, row->draft_tree, row->draft_tree, error)
               ? json_pack("{ss ss si s[] si}", "tree", row->draft_tree, "previous_tree",
                           row->draft_tree, "kept", 0, "left_out", "left_out_count", 0)
               : NULL;
}

static void keep_work(const Work *work)
{
    Turn *turn = work->turn;
    GError *cause = NULL;
    json_decref(turn->kept);
    turn->kept = (work->first_files ? work_keep_so_far : keep_nothing)(work, &cause);
    if (turn->kept && work->first_files)
        mark_clear(turn->workspace, turn->session_id);
    if (!turn->kept)
        fail_prefix(&cause, "cannot keep the agent's work");
    turn->changed_draft =
        turn->kept && work->first_draft && !json_has_string(turn->kept, "tree", work->first_draft);
    work_note_failure(work, &cause);
}

static void describe_ending(const Work *work, json_t *ending)
{
    const Turn *turn = work->turn;
    json_t *metadata = json_object_get(ending, "metadata");
    json_object_del(ending, "error_message");
    if (turn->error)
        json_object_set_new(ending, "error_message", json_text(turn->error->message));
    json_object_set_new(ending, "duration_ms", json_integer(now_ms() - work->started));
    json_object_set_new(metadata, "is_error", json_boolean(turn->error));
    json_object_set_new(metadata, "stopped", json_boolean(turn->was_stopped));
    json_object_set_new(metadata, "turn_number", json_integer(work->number));
    json_object_set(metadata, "draft_tree", json_object_get(turn->kept, "tree"));
}

/* The sandbox's files as a tree, if they are not the draft's. */
static char *note_unkept(const Work *work)
{
    bool may_differ = work->first_unkept || (work->first_files && work_is_builtin(work));
    g_autofree char *files = may_differ ? keep_note_unkept(work->lease) : NULL;
    const char *draft = json_get_string(work->turn->kept, "tree");
    return files && draft ? work_own_tree(work, draft, files) : g_steal_pointer(&files);
}

/* Returns whether the sandbox now holds nothing of the turn's that is not stored too. */
static bool record(Work *work, json_t *ending)
{
    Turn *turn = work->turn;
    Store *store = turn->workspace->engine->store;
    GError *cause = NULL;
    bool is_saved =
        work_is_builtin(work) ||
        conversation_save(work->lease, turn->harness, work->session, &work->conversation, &cause);
    work_note_failure(work, &cause);
    state_record_time(turn->workspace);
    g_autofree char *unkept = note_unkept(work);
    TurnTrees trees = {.files_after = unkept, .conversation = work->conversation};
    describe_ending(work, ending);
    if (store_end_turn(store, work->session, work->id, &trees, ending, &cause))
        return is_saved && turn->kept;
    work_note_failure(work, &cause);
    describe_ending(work, ending);
    store_log_ending(store, work->session, ending, NULL);
    return false;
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

static void try_again(const Work *work)
{
    Turn *turn = work->turn;
    g_clear_pointer(&turn->retried, json_decref);
    if (turn->retry && work->lease && !flag_is_raised(turn->stop))
        turn->retried = step_run(work->lease->box, turn->retry, &turn->caller->wait, NULL);
}

void turn_run(Turn *turn)
{
    g_auto(Work) work = {turn};
    if (!begin(&work, &turn->error))
        return;
    work.started = now_ms();
    store_title_session(turn->workspace->engine->store, turn->session_id, turn->prompt);
    flag_raise(turn->begun);
    announce(&work);
    turn->is_at_work = true;
    json_t *account = have_agent_work(&work);
    g_autoptr(json_t) ending = account ? account : json_pack("{s{}}", "metadata");
    /* A name that the provider does not know must not stay with the session. */
    if (turn->model && (turn->was_answered || !turn->error))
        store_set_session_model(turn->workspace->engine->store, turn->session_id, turn->model);
    withdraw_requests(&work);
    keep_work(&work);
    turn->is_at_work = false;
    report_cost(&work, ending);
    bool is_stored = record(&work, ending);
    try_again(&work);
    if (is_stored && work.lease && turn->wants_fresh_sandbox)
        end_sandbox(turn->workspace);
}

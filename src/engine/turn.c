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
    work->attachments = work->session && marks_salvage(work->lease, turn->session_id, error)
                            ? attachments_deliver(work->lease->box, turn->attachments, error)
                            : NULL;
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

/* How things stood as the turn began. */
typedef struct {
    WorkspaceRow *row;
    Snapshot *files;
    char *unkept;
    gint64 time;
} Outset;

static void outset_clear(Outset *outset)
{
    workspace_row_free(outset->row);
    g_clear_pointer(&outset->files, g_hash_table_unref);
    g_free(outset->unkept);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Outset, outset_clear)

/* The turn may build on a person's unkept work, which undo must then give back. */
static bool note_outset(const Work *work, Outset *outset)
{
    const Workspace *workspace = work->turn->workspace;
    Store *store = workspace->engine->store;
    GError *cause = NULL;
    outset->row = store_workspace(store, workspace->id, &cause);
    outset->unkept = keep_note_unkept(work->lease);
    if (outset->row &&
        store_set_turn_trees(store, work->id, &(TurnTrees){.files_before = outset->unkept}, &cause))
        outset->files = mark_set(work->lease, work->session->id, &cause);
    work_note_failure(work, &cause);
    return outset->files != NULL;
}

static void keep_work(const Work *work, const Outset *outset)
{
    Turn *turn = work->turn;
    GError *cause = NULL;
    Selection selection = {outset->files, outset->row->draft_tree};
    turn->kept = keep_changes(work->lease, &selection, &wait_forever, &cause);
    if (turn->kept)
        mark_clear(turn->workspace, turn->session_id);
    else
        fail_prefix(&cause, "cannot keep the agent's work");
    work_note_failure(work, &cause);
}

static void describe_ending(const Work *work, const Outset *outset, json_t *ending)
{
    const Turn *turn = work->turn;
    json_t *metadata = json_object_get(ending, "metadata");
    json_object_del(ending, "error_message");
    if (turn->error)
        json_object_set_new(ending, "error_message", json_text(turn->error->message));
    json_object_set_new(ending, "duration_ms", json_integer(now_ms() - outset->time));
    json_object_set_new(metadata, "is_error", json_boolean(turn->error));
    json_object_set_new(metadata, "stopped", json_boolean(turn->was_stopped));
    json_object_set_new(metadata, "turn_number", json_integer(work->number));
    json_object_set(metadata, "draft_tree", json_object_get(turn->kept, "tree"));
}

/* Returns whether the sandbox now holds nothing of the turn's that is not stored too. */
static bool record(const Work *work, const Outset *outset, json_t *ending)
{
    Turn *turn = work->turn;
    Store *store = turn->workspace->engine->store;
    GError *cause = NULL;
    g_autofree char *conversation = NULL;
    bool is_saved =
        conversation_save(work->lease, turn->harness, work->session, &conversation, &cause);
    work_note_failure(work, &cause);
    state_record_time(turn->workspace);
    g_autofree char *unkept = outset->unkept ? keep_note_unkept(work->lease) : NULL;
    TurnTrees trees = {json_get_string(turn->kept, "previous_tree"),
                       json_get_string(turn->kept, "tree"), NULL, unkept, conversation};
    describe_ending(work, outset, ending);
    if (store_end_turn(store, work->session, work->id, &trees, ending, &cause))
        return is_saved && turn->kept;
    work_note_failure(work, &cause);
    describe_ending(work, outset, ending);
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

void turn_run(Turn *turn)
{
    g_auto(Work) work = {turn};
    if (!begin(&work, &turn->error))
        return;
    g_auto(Outset) outset = {.time = now_ms()};
    flag_raise(turn->begun);
    announce(&work);
    bool may_work = note_outset(&work, &outset);
    json_t *account = may_work ? work_do(&work) : NULL;
    g_autoptr(json_t) ending = account ? account : json_pack("{s{}}", "metadata");
    /* A name that the provider does not know must not stay with the session. */
    if (turn->model && (turn->was_answered || !turn->error))
        store_set_session_model(turn->workspace->engine->store, turn->session_id, turn->model);
    withdraw_requests(&work);
    if (may_work)
        keep_work(&work, &outset);
    report_cost(&work, ending);
    if (record(&work, &outset, ending) && turn->wants_fresh_sandbox)
        end_sandbox(turn->workspace);
}

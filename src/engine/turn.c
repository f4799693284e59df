#include "engine/turn.h"

#include <string.h>

#include "base/ids.h"
#include "engine/conversation.h"
#include "engine/keep.h"
#include "engine/marks.h"
#include "store/events.h"

/* What only the turn's own thread touches. */
typedef struct {
    Turn *turn;
    Lease *lease;
    const Harness *harness;
    char *prompt;
    gint64 id, silence_ms;
} Work;

static void turn_clear(void *data)
{
    Turn *turn = data;
    workspace_unref(turn->workspace);
    session_row_free(turn->session);
    close(turn->stop);
    close(turn->done);
    g_clear_error(&turn->error);
    json_decref(turn->kept);
}

void turn_unref(Turn *turn)
{
    g_atomic_rc_box_release_full(turn, turn_clear);
}

/* The first failure is the one to report. Any failure stops the agent. */
static void note_failure(Turn *turn, GError **cause)
{
    if (*cause)
        flag_raise(turn->stop);
    if (!turn->error)
        turn->error = g_steal_pointer(cause);
    g_clear_error(cause);
}

static void note_trouble(const Work *work)
{
    g_autofree char *trouble = grant_trouble(work->lease->box->grant);
    GError *cause = trouble ? g_error_new_literal(PADDOCK_ERROR, ERROR_FAILED, trouble) : NULL;
    note_failure(work->turn, &cause);
}

/* So that a block or a kill is in the log before the result that it explains. */
static void observe_item(const Box *box, const json_t *message)
{
    const char *tool =
        json_get_string(json_array_get(json_object_get(message, "content"), 0), "tool_name");
    if (!json_has_string(message, "item_kind", "tool_result"))
        return;
    ward_check(box->ward);
    if (tool)
        guard_observe_tool(box->guard, tool);
}

static void emit(void *data, EventType type, json_t *message)
{
    const Work *work = data;
    Turn *turn = work->turn;
    if (type == EVENT_API_RETRY)
        note_trouble(work);
    else if (type == EVENT_ITEM_COMPLETED)
        observe_item(work->lease->box, message);
    GError *cause = NULL;
    if (type == EVENT_API_RETRY && turn->error)
        json_decref(message);
    else
        events_append(turn->workspace->engine->store, turn->workspace->id, type, turn->session->id,
                      message, &cause);
    note_failure(turn, &cause);
}

static Agent *find_agent(const Work *work, GError **error)
{
    Box *box = work->lease->box;
    const SessionRow *session = work->turn->session;
    g_autoptr(Agent) waiting = box_take_agent(box, session->id);
    if (waiting && agent_is_ready_for(waiting, session->model))
        return g_steal_pointer(&waiting);
    g_clear_pointer(&waiting, agent_free);
    AgentOptions options = {.session_id = session->agent_session_id, .model = session->model};
    if (!conversation_restore(work->lease, work->harness, session, &options.resumes, error))
        return NULL;
    return agent_start(box->sandbox, work->harness, &options, box->directory, box->environment,
                       error);
}

/* Returns the agent's account of the turn, if it got as far as giving one. */
static json_t *converse(Work *work)
{
    Turn *turn = work->turn;
    Box *box = work->lease->box;
    GError *cause = NULL;
    g_autoptr(Agent) agent = flag_is_raised(turn->stop) ? NULL : find_agent(work, &cause);
    AgentTurn spec = {work->prompt, emit, work, turn->stop, work->silence_ms};
    json_t *ending = agent ? agent_run_turn(agent, &spec, &cause) : NULL;
    ward_check(box->ward);
    if (agent) {
        g_free(turn->session->agent_session_id);
        turn->session->agent_session_id = g_strdup(agent_session_id(agent));
    }
    if (ending)
        box_keep_agent(box, turn->session->id, g_steal_pointer(&agent));

    const char *complaint = json_get_string(ending, "error_message");
    if (complaint)
        fail(&cause, ERROR_FAILED, "%s: %s", work->harness->title, complaint);
    turn->was_answered = grant_was_answered(box->grant);
    turn->was_stopped = !turn->error && flag_is_raised(turn->stop);
    if (turn->was_stopped)
        g_clear_error(&cause);
    if (cause)
        note_trouble(work); /* The gateway's words are the clearer. */
    note_failure(turn, &cause);
    return ending;
}

static void keep_work(const Work *work, Snapshot *start)
{
    Turn *turn = work->turn;
    GError *cause = NULL;
    turn->kept = keep_changes(work->lease, &(Selection){.since = start}, &wait_forever, &cause);
    if (turn->kept)
        mark_clear(turn->workspace, turn->session->id);
    else
        fail_prefix(&cause, "cannot keep the agent's work");
    note_failure(turn, &cause);
}

static void finish(Work *work, json_t *account, gint64 started)
{
    Turn *turn = work->turn;
    GError *cause = NULL;
    g_autofree char *conversation = NULL;
    conversation_save(work->lease, work->harness, turn->session, &conversation, &cause);
    note_failure(turn, &cause);
    store_end_turn(turn->workspace->engine->store, turn->session, work->id, conversation, &cause);
    note_failure(turn, &cause);

    /* Last, because this event says that all the above is on disk. */
    json_t *ending = account ? account : json_pack("{s{}}", "metadata");
    json_t *metadata = json_object_get(ending, "metadata");
    json_object_del(ending, "error_message");
    json_object_set_new(ending, "duration_ms", json_integer(now_ms() - started));
    json_object_set_new(metadata, "is_error", json_boolean(turn->error));
    json_object_set_new(metadata, "stopped", json_boolean(turn->was_stopped));
    json_object_set(metadata, "draft_tree", json_object_get(turn->kept, "tree"));
    if (turn->error) {
        json_object_set_new(ending, "error_message", json_text(turn->error->message));
        emit(work, EVENT_ERROR,
             json_pack("{sO}", "error_message", json_object_get(ending, "error_message")));
    }
    emit(work, EVENT_TURN_ENDED, ending);
}

static void work_free(Work *work)
{
    Turn *turn = work->turn;
    Engine *engine = turn->workspace->engine;
    lease_free(work->lease);
    pthread_mutex_lock(&engine->lock);
    g_ptr_array_remove(turn->workspace->turns, turn);
    pthread_mutex_unlock(&engine->lock);
    flag_raise(turn->done);
    turn_unref(turn);
    g_free(work->prompt);
    g_free(work);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Work, work_free)

static void run(void *data)
{
    g_autoptr(Work) work = data;
    Turn *turn = work->turn;
    gint64 started = now_ms();
    emit(work, EVENT_USER_PROMPT,
         json_pack("{s[{ss ss}] s{ss ss}}", "content", "type", "text", "text", work->prompt,
                   "metadata", "conversation_id", turn->session->id, "workspace_id",
                   turn->workspace->id));
    GError *cause = NULL;
    g_autoptr(Snapshot) start = mark_set(work->lease, turn->session->id, &cause);
    note_failure(turn, &cause);
    json_t *account = start ? converse(work) : NULL;
    if (start)
        keep_work(work, start);
    finish(work, account, started);
}

const Harness *turn_check(const Caller *caller, const TurnRequest *request, GError **error)
{
    const Harness *harness =
        harness_find(request->harness ? request->harness : caller->settings->harness, error);
    if (!harness)
        return NULL;
    if (!request->prompt[strspn(request->prompt, " \t\r\n")] ||
        strlen(request->prompt) > PROMPT_MAX) {
        fail(error, ERROR_INVALID, "the message must say something, in at most %zu MiB",
             PROMPT_MAX >> 20);
        return NULL;
    }
    if (!harness_check_installed(harness, caller_search_path(caller), error))
        return NULL;
    g_autoptr(Upstream) upstream = upstream_new(caller_variables(caller), caller->settings, error);
    return upstream ? harness : NULL;
}

static SessionRow *choose_session(const Workspace *workspace, const Caller *caller,
                                  const TurnRequest *request, GError **error)
{
    g_autoptr(GPtrArray) sessions = store_sessions(workspace->engine->store, workspace->id, error);
    if (!sessions)
        return NULL;
    const SessionRow *latest = sessions->len && !request->new_session ? sessions->pdata[0] : NULL;
    bool goes_on = latest && (!request->harness || g_str_equal(request->harness, latest->harness));
    SessionRow *session = goes_on ? g_ptr_array_steal_index(sessions, 0) : g_new0(SessionRow, 1);
    if (!goes_on) {
        session->id = id_new();
        session->agent_session_id = g_strdup(session->id);
        session->workspace_id = g_strdup(workspace->id);
        session->harness =
            g_strdup(request->harness ? request->harness : caller->settings->harness);
        session->model = g_strdup(caller->settings->model);
    }
    if (request->model) {
        g_free(session->model);
        session->model = g_strdup(request->model);
    }
    return session;
}

static guint count_turns(const Workspace *workspace, const char *session_id)
{
    guint count = 0;
    for (guint i = 0; i < workspace->turns->len; i++)
        count += !session_id ||
                 g_str_equal(((Turn *)workspace->turns->pdata[i])->session->id, session_id);
    return count;
}

guint turns_running(Workspace *workspace, const char *session_id)
{
    LOCKED(&workspace->engine->lock);
    return count_turns(workspace, session_id);
}

static bool enlist(Turn *turn, const TurnRequest *request, GError **error)
{
    const Workspace *workspace = turn->workspace;
    /* Two first messages at once each think that they begin the session. */
    bool is_first = !turn->session->turn_count && !request->new_session;
    LOCKED(&workspace->engine->lock);
    if (flag_is_raised(workspace->engine->stop))
        return fail(error, ERROR_CONFLICT, "the engine is stopping. Try again");
    if (count_turns(workspace, is_first ? NULL : turn->session->id))
        return fail(error, ERROR_CONFLICT,
                    "the agent is still at work on the last message. Wait for it, end it "
                    "with `paddock stop`, or start another session with --new-session");
    g_ptr_array_add(workspace->turns, turn);
    return true;
}

/* A workspace's sessions share one sandbox, and so one token and one key. */
static bool take_gateway(const Lease *lease, const Caller *caller, GError **error)
{
    Grant *grant = lease->box->grant;
    g_autoptr(Upstream) in_use = grant_upstream(grant);
    if (!in_use || turns_running(lease->workspace, NULL) == 1) {
        box_take_key(lease->box, caller);
        grant_forget_outcome(grant);
        return true;
    }
    g_autoptr(Upstream) ours = upstream_new(caller_variables(caller), caller->settings, error);
    return ours && ((g_str_equal(ours->key, in_use->key) &&
                     g_str_equal(ours->base_url, in_use->base_url)) ||
                    fail(error, ERROR_CONFLICT,
                         "another session is at work here with a different model key or address. "
                         "Use the same, or wait for it"));
}

Turn *turn_start(Workspace *workspace, const Caller *caller, const TurnRequest *request,
                 GError **error)
{
    Engine *engine = workspace->engine;
    SessionRow *session = choose_session(workspace, caller, request, error);
    if (!session)
        return NULL;
    g_autoptr(Turn) turn = g_atomic_rc_box_new0(Turn);
    *turn = (Turn){.workspace = workspace_ref(workspace),
                   .session = session,
                   .stop = flag_new(),
                   .done = flag_new()};
    g_autoptr(Work) work = g_new0(Work, 1);
    work->turn = g_atomic_rc_box_acquire(turn);
    work->prompt = g_strdup(request->prompt);
    work->silence_ms = caller->settings->silence_seconds * (gint64)1000;
    work->harness = turn_check(
        caller, &(TurnRequest){.prompt = request->prompt, .harness = session->harness}, error);
    if (!work->harness || !enlist(turn, request, error))
        return NULL;
    work->lease = workspace_lease(workspace, caller, work->harness->program, error);
    if (!work->lease || !take_gateway(work->lease, caller, error) ||
        !store_begin_turn(engine->store, session, caller->person_id, &work->id, error))
        return NULL;
    workers_start(&engine->turns, run, g_steal_pointer(&work));
    return g_steal_pointer(&turn);
}

/* Of one workspace or, if NULL, of all. */
static guint stop_turns(Engine *engine, const Workspace *only, const Wait *wait)
{
    g_autoptr(GPtrArray) turns = g_ptr_array_new_with_free_func((GDestroyNotify)turn_unref);
    pthread_mutex_lock(&engine->lock);
    GHashTableIter each;
    g_hash_table_iter_init(&each, engine->workspaces);
    for (void *value; g_hash_table_iter_next(&each, NULL, &value);) {
        const Workspace *workspace = value;
        for (guint i = 0; (!only || workspace == only) && i < workspace->turns->len; i++) {
            Turn *turn = workspace->turns->pdata[i];
            flag_raise(turn->stop);
            g_ptr_array_add(turns, g_atomic_rc_box_acquire(turn));
        }
    }
    pthread_mutex_unlock(&engine->lock);
    for (guint i = 0; i < turns->len; i++)
        io_wait(((Turn *)turns->pdata[i])->done, POLLIN, wait);
    return turns->len;
}

guint turns_stop(Workspace *workspace, const Wait *wait)
{
    return stop_turns(workspace->engine, workspace, wait);
}

void turns_stop_all(Engine *engine)
{
    stop_turns(engine, NULL, &wait_forever);
    workers_wait(&engine->turns);
}

#include "engine/queue.h"

#include <string.h>

#include "base/ids.h"
#include "engine/access.h"
#include "engine/attachments.h"
#include "engine/choices.h"
#include "engine/proof.h"
#include "engine/states.h"
#include "engine/tenancy.h"
#include "engine/ultimatum.h"
#include "store/events.h"
#include "store/usage.h"

/* Held from choosing a session to listing its turn, so that two first messages share one. */
static pthread_mutex_t accepting = PTHREAD_MUTEX_INITIALIZER;

const Harness *turn_check(const Caller *caller, const TurnRequest *request, const char *provider,
                          bool has_own_login, GError **error)
{
    const Settings *settings = caller->settings;
    const Harness *harness =
        harness_find(request->harness ? request->harness : caller_harness(caller), settings, error);
    if (!harness || !attachments_check(request->attachments, error))
        return NULL;
    if (request->terminal && !harness->program) {
        fail(error, ERROR_INVALID,
             "%s has no terminal interface. Use `paddock agent`, or `paddock` for a shell, or "
             "name an installed agent with --harness",
             harness->title);
        return NULL;
    }
    if (request->prompt && (!request->prompt[strspn(request->prompt, " \t\r\n")] ||
                            strlen(request->prompt) > PROMPT_MAX)) {
        fail(error, ERROR_INVALID, "the message must say something, in at most %zu MiB",
             PROMPT_MAX >> 20);
        return NULL;
    }
    /* A provider's image may have it. */
    return (provider_is_remote(provider) ||
            harness_check_installed(harness, caller_search_path(caller), error)) &&
                   (has_own_login || upstreams_available(harness->vendors, caller_variables(caller),
                                                         settings, error))
               ? harness
               : NULL;
}

SessionRow *session_find(const Workspace *workspace, const char *text, GError **error)
{
    g_autoptr(GPtrArray) sessions = store_sessions(workspace->engine->store, workspace->id, error);
    for (guint i = 0; sessions && i < sessions->len; i++)
        if (g_str_equal(((SessionRow *)sessions->pdata[i])->id, text))
            return g_ptr_array_steal_index(sessions, i);
    for (guint i = sessions ? sessions->len : 0; i-- > 0;)
        if (!*text || !g_str_has_prefix(((SessionRow *)sessions->pdata[i])->id, text))
            g_ptr_array_remove_index(sessions, i);
    if (sessions && sessions->len != 1)
        fail(error, ERROR_NOT_FOUND,
             "%s session's id begins with \"%s\". `paddock status` lists them",
             sessions->len ? "more than one" : "no", text);
    return sessions && sessions->len == 1 ? g_ptr_array_steal_index(sessions, 0) : NULL;
}

/* A model that was named for one agent would mean nothing to another. */
SessionRow *session_new(const Workspace *workspace, const Caller *caller, const json_t *choices,
                        const char *harness)
{
    const char *chosen = json_get_string(choices, "harness"),
               *model = json_get_string(choices, "model");
    const char *usual = caller_harness(caller);
    chosen = chosen ? chosen : usual;
    SessionRow *session = g_new0(SessionRow, 1);
    session->id = id_new();
    session->agent_session_id = g_strdup(session->id);
    session->file_key = g_strdup(session->id);
    session->workspace_id = g_strdup(workspace->id);
    session->harness = g_strdup(harness ? harness : chosen);
    if (model && g_str_equal(session->harness, chosen))
        session->model = g_strdup(model);
    else if (g_str_equal(session->harness, usual))
        session->model = g_strdup(caller->settings->model);
    return session;
}

static SessionRow *choose_session(const Workspace *workspace, const Caller *caller,
                                  const json_t *choices, const TurnRequest *request, GError **error)
{
    if (request->session) {
        g_autoptr(SessionRow) named = session_find(workspace, request->session, error);
        if (!named || (!request->new_session &&
                       (!request->harness || g_str_equal(request->harness, named->harness))))
            return g_steal_pointer(&named);
        fail(error, ERROR_INVALID,
             "--session goes on with that session of %s, so it cannot go with --new-session or "
             "another --harness",
             named->harness);
        return NULL;
    }
    g_autoptr(GPtrArray) sessions = store_sessions(workspace->engine->store, workspace->id, error);
    for (guint i = 0; sessions && !request->new_session && i < sessions->len; i++)
        if (!request->harness ||
            g_str_equal(request->harness, ((SessionRow *)sessions->pdata[i])->harness))
            return g_ptr_array_steal_index(sessions, i);
    return sessions ? session_new(workspace, caller, choices, request->harness) : NULL;
}

GPtrArray *turns_list(Workspace *workspace, const char *session_id)
{
    GPtrArray *turns = g_ptr_array_new_with_free_func((GDestroyNotify)turn_unref);
    LOCKED(&workspace->engine->lock);
    for (guint i = 0; i < workspace->turns->len; i++) {
        Turn *turn = workspace->turns->pdata[i];
        if (!session_id || g_str_equal(turn->session_id, session_id))
            g_ptr_array_add(turns, turn_ref(turn));
    }
    return turns;
}

guint turns_running(Workspace *workspace, const char *session_id)
{
    g_autoptr(GPtrArray) turns = turns_list(workspace, session_id);
    return turns->len;
}

/* The oldest of those that it must wait for, or NULL. */
static Turn *find_earlier(const Turn *turn)
{
    g_autoptr(GPtrArray) turns =
        turns_list(turn->workspace, turn->waits_for_all ? NULL : turn->session_id);
    return turns->pdata[0] == turn ? NULL : turn_ref(turns->pdata[0]);
}

static bool await_turn(Turn *turn)
{
    Wait wait = {NO_DEADLINE, turn->stop};
    for (;;) {
        g_autoptr(Turn) earlier = find_earlier(turn);
        if (!earlier || !io_wait(earlier->done, POLLIN, &wait))
            return !turn->was_queued || !flag_is_raised(turn->stop);
    }
}

static void leave(Turn *turn)
{
    Workspace *workspace = turn->workspace;
    LOCKED(&accepting);
    if (!flag_is_raised(turn->begun) && turns_running(workspace, turn->session_id) == 1)
        store_remove_unused_session(workspace->engine->store, turn->session_id);
    LOCKED(&workspace->engine->lock);
    g_ptr_array_remove(workspace->turns, turn);
    flag_raise(turn->done);
}

static gint64 session_cost(const Turn *turn)
{
    Usage usage = {0};
    if (turn->harness)
        store_total_usage(turn->workspace->engine->store, turn->workspace->id, turn->session_id,
                          &usage, NULL);
    return usage.cost;
}

/* A session's turns do not overlap, so all that it spends meanwhile is this one's. */
static void run_and_count(Turn *turn)
{
    gint64 before = session_cost(turn);
    proof_run(turn);
    turn->cost = MAX(session_cost(turn) - before, 0);
}

/* Its sender may have gone long ago. */
static void note_unsent(const Turn *turn)
{
    g_autofree char *text =
        g_strdup_printf("A queued message was not sent: %s.", turn->error->message);
    workspace_log(turn->workspace, "notice",
                  json_pack("{so sb ss}", "text", json_text(text), "unsent", true, "message_id",
                            turn->message_id));
}

static void run(void *data)
{
    g_autoptr(Turn) turn = data;
    bool is_due = await_turn(turn);
    if (turn->was_queued)
        store_count_queued(turn->workspace->engine->store, turn->session_id, -1);
    turn->after = events_last(turn->workspace->engine->store, turn->workspace->id);
    if (!is_due)
        fail(&turn->error, ERROR_CANCELLED, "the message was taken back before its turn came");
    else if (access_check_still_member(turn->workspace->engine, turn->caller, &turn->error))
        run_and_count(turn);
    if (turn->was_queued && !flag_is_raised(turn->begun))
        note_unsent(turn);
    turn->last = events_last(turn->workspace->engine->store, turn->workspace->id);
    flag_raise(turn->replied);
    leave(turn);
}

static void note_queued(const Turn *turn, guint ahead)
{
    Store *store = turn->workspace->engine->store;
    json_t *details = json_pack("{si ss?}", "ahead", (int)ahead, "prompt", turn->prompt);
    json_object_update_new(details, turn_describe_sender(turn));
    store_count_queued(store, turn->session_id, 1);
    events_append(store, turn->workspace->id, EVENT_STATUS, turn->session_id,
                  event_status_message("message.queued", details), NULL);
}

static bool enlist(Turn *turn, const SessionRow *session, GError **error)
{
    Workspace *workspace = turn->workspace;
    if (flag_is_raised(workspace->engine->stop))
        return fail(error, ERROR_CONFLICT, "the engine is stopping. Try again");
    if (turns_running(workspace, NULL) >= TURNS_MAX)
        return fail(error, ERROR_CONFLICT,
                    "this workspace already has %d messages under way or queued. Wait for some, or "
                    "end them with `paddock stop`",
                    TURNS_MAX);
    if (session && !store_touch_session(workspace->engine->store, session, error))
        return false;
    guint ahead = turns_running(workspace, turn->waits_for_all ? NULL : turn->session_id);
    turn->was_queued = ahead > 0;
    if (ahead)
        note_queued(turn, ahead);
    LOCKED(&workspace->engine->lock);
    g_ptr_array_add(workspace->turns, turn);
    workers_start(&workspace->engine->turns, run, turn_ref(turn));
    return true;
}

static Turn *find_terminal(Workspace *workspace, const TurnRequest *request, const char *session_id)
{
    g_autoptr(GPtrArray) turns =
        turns_list(workspace, request->session || request->harness ? session_id : NULL);
    for (guint i = 0; i < turns->len; i++) {
        Turn *turn = turns->pdata[i];
        if (turn->console && !flag_is_raised(turn->replied))
            return turn_ref(turn);
    }
    return NULL;
}

static bool check_may_rejoin(const Turn *open, const Caller *caller, const TurnRequest *request,
                             const char *workspace_name, GError **error)
{
    bool differs = (request->asks && !open->asks) ||
                   (request->model && g_strcmp0(request->model, open->model) != 0);
    return tenancy_check_may_join(open->caller, caller, error) &&
           (!differs ||
            fail(error, ERROR_CONFLICT,
                 "that agent's terminal is open already, and cannot take another --ask or --model. "
                 "Leave them out, or end it with `paddock stop %s`",
                 workspace_name));
}

static const Harness *check_session(const Caller *caller, const WorkspaceRow *row,
                                    TurnRequest request, const char *harness, GError **error)
{
    g_autoptr(json_t) choices = choices_of(row);
    const char *login = json_get_string(choices, "own_login");
    if (login && !g_str_equal(login, harness)) {
        fail(error, ERROR_CONFLICT,
             "this workspace has your own login for %s inside, so no other agent may work in it",
             login);
        return NULL;
    }
    request.harness = harness;
    return turn_check(caller, &request, row->provider, login != NULL, error);
}

/* `*ret` is the turn of that message, if it is still under way. `accepting` must be held. */
static bool find_repeated(Workspace *workspace, const char *id, Turn **ret, GError **error)
{
    if (!id)
        return true;
    if (!g_regex_match_simple("^[A-Za-z0-9_-]{1,64}\\z", id, 0, 0))
        return fail(error, ERROR_INVALID,
                    "\"message_id\" must be up to 64 letters, digits, dashes and underscores");
    g_autoptr(GPtrArray) turns = turns_list(workspace, NULL);
    for (guint i = 0; i < turns->len && !*ret; i++)
        if (g_str_equal(((Turn *)turns->pdata[i])->message_id, id))
            *ret = turn_ref(turns->pdata[i]);
    return *ret || !events_have_message(workspace->engine->store, workspace->id, id) ||
           fail(error, ERROR_CONFLICT,
                "\"message_id\" is that of a message which has had its turn");
}

static Turn *turn_for(Workspace *workspace, const Caller *caller, const TurnRequest *request,
                      TurnKind kind)
{
    Turn *turn = turn_new(workspace, caller);
    turn->kind = kind;
    turn->message_id = request->message_id ? g_strdup(request->message_id) : id_new();
    turn->prompt = g_strdup(request->prompt);
    turn->wants_cold_check = request->is_cold;
    return turn;
}

/* It needs no agent, no key and no working sandbox, and so can be had even of one that has ended.
 */
static Turn *start_errand(Workspace *workspace, const Caller *caller, const TurnRequest *request,
                          TurnKind kind, GError **error)
{
    g_autoptr(Turn) turn = turn_for(workspace, caller, request, kind);
    turn->session_id = g_strdup(workspace->id);
    turn->waits_for_all = request->prompt != NULL;
    return enlist(turn, NULL, error) ? g_steal_pointer(&turn) : NULL;
}

Turn *turn_start(Workspace *workspace, const Caller *caller, const TurnRequest *request,
                 GError **error)
{
    TurnKind kind = request->kind ? request->kind : proof_kind_of(request->prompt);
    LOCKED(&accepting);
    Turn *repeated = NULL;
    if (!find_repeated(workspace, request->message_id, &repeated, error) || repeated)
        return repeated;
    if (kind != TURN_MESSAGE && kind != TURN_REPAIR && !request->may_repair)
        return start_errand(workspace, caller, request, kind, error);
    g_autoptr(WorkspaceRow) row = store_workspace(workspace->engine->store, workspace->id, error);
    if (!row || !state_check_startable(row, error))
        return NULL;
    g_autoptr(json_t) choices = choices_of(row);
    g_autoptr(SessionRow) session = choose_session(workspace, caller, choices, request, error);
    if (!session)
        return NULL;
    if (request->may_repair && !session->turn_count) {
        fail(error, ERROR_CONFLICT,
             "no agent has worked in %s, so none can repair it. Send one a message", row->name);
        return NULL;
    }
    g_autoptr(Turn) open = request->terminal && !request->new_session
                               ? find_terminal(workspace, request, session->id)
                               : NULL;
    if (open)
        return check_may_rejoin(open, caller, request, row->name, error) ? g_steal_pointer(&open)
                                                                         : NULL;
    g_autoptr(Turn) turn = turn_for(workspace, caller, request, kind);
    turn->session_id = g_strdup(session->id);
    turn->model = g_strdup(request->model);
    turn->asks = request->asks;
    turn->waits_for_all = turn->wants_fresh_sandbox = json_get_flag(choices, "per_message");
    turn->console = request->terminal ? console_new(request->terminal) : NULL;
    turn->attachments = json_incref(request->attachments);
    turn->harness = check_session(caller, row, *request, session->harness, error);
    return turn->harness && enlist(turn, session, error) ? g_steal_pointer(&turn) : NULL;
}

/* The latest first, or a queued one could begin as the one before it ends. */
static void raise_stops(const GPtrArray *turns)
{
    for (guint i = turns->len; i-- > 0;)
        flag_raise(((Turn *)turns->pdata[i])->stop);
}

static guint cancel_waits(const Workspace *workspace)
{
    LOCKED(&workspace->engine->lock);
    return room_cancel(workspace->engine, workspace->id);
}

guint turns_stop(Workspace *workspace, const char *session_id, const Wait *wait)
{
    g_autoptr(GPtrArray) turns = turns_list(workspace, session_id);
    raise_stops(turns);
    ULTIMATUM(turns->len ? ultimatum_for(workspace) : NULL);
    guint waits = session_id ? 0 : cancel_waits(workspace);
    for (guint i = 0; i < turns->len; i++)
        io_wait(((Turn *)turns->pdata[i])->done, POLLIN, wait);
    return turns->len + waits;
}

static void stop_in(void *id, void *workspace, void *unused)
{
    raise_stops(((Workspace *)workspace)->turns);
}

void turns_stop_all(Engine *engine)
{
    {
        LOCKED(&accepting);
        LOCKED(&engine->lock);
        g_hash_table_foreach(engine->workspaces, stop_in, NULL);
    }
    ULTIMATUM(ultimatum_for_turns(engine));
    workers_wait(&engine->turns);
}

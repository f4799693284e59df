#include "client/library/dispatch.h"

#include <signal.h>

#include "client/library/exchange.h"
#include "client/spawn.h"
#include "wire/io.h"
#include "wire/scope.h"

/* Lets one job of a session follow another without a new sandbox. */
#define GRACE_MS 1000
/* For the engine to answer a job that is stopping. A turn keeps its work first. */
#define PATIENCE_MS 60000

/* One look at all the jobs. */
typedef struct {
    paddock_client *client;
    guint64 number;
    gint64 now, next;      /* When to look again, if nothing has changed by then. */
    guint seats;           /* 0 for no limit. */
    guint working, ending; /* Running jobs. Endings count apart, since they are what makes room. */
    guint wanted;          /* Seats that jobs are waiting for. */
} Round;

static bool ends(const paddock_job *job)
{
    return job->kind->needs & NEEDS_QUIET;
}

static bool holds_space(const paddock_job *job)
{
    return job->makes || ends(job);
}

static void conclude(paddock_job *job)
{
    paddock_client *client = job->client;
    g_queue_unlink(job->state == JOB_QUEUED ? &client->queued : &client->running, &job->link);
    if (job->session)
        (*(ends(job) ? &job->session->endings : &job->session->jobs))--;
    job_end(job);
    flag_raise(client->changed);
}

static void leave(paddock_job *job)
{
    paddock_session *session = job->session;
    close_fd(&job->stopping);
    if (!session)
        return;
    Space *space = session->space;
    space->jobs--;
    space->is_busy &= !holds_space(job);
    session->has_turn &= !(job->kind->needs & NEEDS_TURN);
    if (job->has_use && --space->uses == 0)
        space->idle_since = now_ms();
    if (!space->id)
        space_unseat(space);
}

static void put_back(paddock_job *job)
{
    paddock_client *client = job->client;
    GList *younger = client->queued.head;
    while (younger && ((const paddock_job *)younger->data)->number < job->number)
        younger = younger->next;
    g_queue_unlink(&client->running, &job->link);
    g_queue_insert_before_link(&client->queued, younger, &job->link);
    job->state = JOB_QUEUED;
}

static void fail_waiters(const paddock_job *maker)
{
    for (const GList *each = maker->client->queued.head, *next; each; each = next) {
        paddock_job *job = each->data;
        next = each->next;
        if (job->kind->needs & NEEDS_WORKSPACE && job->session->space == maker->session->space) {
            job->error = g_error_copy(maker->error);
            conclude(job);
        }
    }
}

/* Returns whether the job is still running. After a mere look-up it is queued again, since only
 * then is it known whose seat it needs. */
static bool reach_workspace(paddock_job *job)
{
    Space *space = job->session->space;
    g_autoptr(json_t) status = exchange_find_workspace(job, &job->error);
    LOCKED(&job->client->lock);
    flag_raise(job->client->changed);
    if (status && space->settled && space_adopt(space, status, &job->error)) {
        job->makes = space->is_busy = false;
        return true;
    }
    leave(job);
    if (!job->error) {
        session_arrive(job->session, status);
        put_back(job);
        return false;
    }
    if (job->stop == STOP_NONE)
        fail_waiters(job);
    conclude(job);
    return false;
}

static void run(void *data)
{
    paddock_job *job = data;
    if (job->makes && !reach_workspace(job))
        return;
    json_t *value = job->kind->perform(job, &job->error);
    if (value)
        result_complete(job->result, value);
    LOCKED(&job->client->lock);
    if (job->kind->needs & NEEDS_WORKSPACE && (value || !job->kind->only_opens))
        job->session->space->was_used = true;
    leave(job);
    conclude(job);
}

static void launch(paddock_job *job)
{
    paddock_client *client = job->client;
    g_queue_unlink(&client->queued, &job->link);
    g_queue_push_tail_link(&client->running, &job->link);
    job->state = JOB_RUNNING;
    workers_start(&client->threads, run, job);
}

static bool is_unmade(const paddock_job *job)
{
    return job->kind->needs & NEEDS_WORKSPACE && !job->session->space->id;
}

/* Making a workspace starts its sandbox, and looking one up does not. */
static bool needs_seat(const paddock_job *job)
{
    return is_unmade(job) ? job->session->space->settled != NULL : job->kind->needs & NEEDS_SANDBOX;
}

static void enter(Round *round, paddock_job *job)
{
    paddock_session *session = job->session;
    Space *space = session->space;
    job->makes = is_unmade(job);
    job->has_use = needs_seat(job);
    if (job->has_use)
        space_seat(space);
    space->jobs++;
    space->uses += job->has_use;
    space->is_busy = holds_space(job);
    session->has_turn |= !!(job->kind->needs & NEEDS_TURN);
    (*(ends(job) ? &round->ending : &round->working))++;
}

static bool finds_seat(Round *round, paddock_job *job)
{
    Space *space = job->session->space;
    if (!needs_seat(job) || space->seat == SEAT_TAKEN || !round->seats ||
        round->client->seated.length < round->seats)
        return true;
    round->wanted += space->wanted_in != round->number;
    space->wanted_in = round->number;
    if (!job->was_told_to_wait)
        job_tell(
            job, "room.queued",
            json_pack("{ss si ss so}", "room", "work", "position", (int)round->wanted, "limit",
                      "client", "text",
                      json_sprintf("Number %u in the queue: this client may have %u working "
                                   "sandbox%s at once.",
                                   round->wanted, round->seats, round->seats > 1 ? "es" : "")));
    job->was_told_to_wait = true;
    return false;
}

static bool may_enter(Round *round, paddock_job *job)
{
    const paddock_session *session = job->session;
    const Space *space = session->space;
    if (space->is_busy || space->seat == SEAT_YIELDING)
        return false;
    if (ends(job))
        return !session->jobs && round->ending < JOBS_AT_ONCE;
    if (job->kind->needs & NEEDS_TURN && (session->has_turn || session->waited_in == round->number))
        return false;
    return space->jobs < JOBS_AT_ONCE && round->working < MAX(round->seats, JOBS_AT_ONCE) &&
           finds_seat(round, job);
}

/* They are older, and so have been looked at. A cancellation reaches them in the next round. */
static bool has_children_left(const paddock_job *job)
{
    bool has_any = false;
    for (guint i = 0; i < job->children->len; i++) {
        paddock_job *child = job->children->pdata[i];
        has_any |= child->state != JOB_ENDED;
        if (job->is_cancelled && !child->is_cancelled)
            paddock_cancel(child);
    }
    return has_any;
}

static void consider(Round *round, paddock_job *job)
{
    if (job->children) {
        if (!has_children_left(job))
            launch(job);
    } else if (job->is_cancelled) {
        fail(&job->error, ERROR_CANCELLED, "this was cancelled before it began");
        conclude(job);
    } else if (!job->session) {
        launch(job);
    } else if (may_enter(round, job)) {
        enter(round, job);
        launch(job);
    } else if (job->kind->needs & NEEDS_TURN) {
        job->session->waited_in = round->number;
    }
}

static void oversee(Round *round, paddock_job *job)
{
    bool is_due = round->now >= job->deadline;
    if (is_due || (job->is_cancelled && job->stop == STOP_NONE)) {
        job->gives_up = job->stop != STOP_NONE;
        if (!job->gives_up)
            job->stop = job->is_cancelled ? STOP_CANCELLED : STOP_TIMED_OUT;
        job->deadline = job->gives_up ? NO_DEADLINE : round->now + PATIENCE_MS;
        if (job->stopping >= 0)
            flag_raise(job->stopping);
    }
    round->next = MIN(round->next, job->deadline);
    if (job->session)
        (*(ends(job) ? &round->ending : &round->working))++;
    /* It may have to stop waiting for its reader. */
    if (job->unread > UNREAD_MAX)
        pthread_cond_broadcast(&job->changed);
}

/* If that fails the workspace has gone, or is in somebody else's use. Either way it is not ours. */
static void yield(void *data)
{
    Space *space = data;
    paddock_client *client = space->client;
    g_autoptr(json_t) asked = json_pack("{ss sb}", "workspace", space->id, "release", true),
                      params = params_with_keys(asked, space->keys);
    pid_t group = 0;
    json_decref(client_call(client->engine, "workspace.pause", params,
                            &(CallHooks){.ret_group = &group}, NULL));
    client_reap(group);
    LOCKED(&client->lock);
    if (space->seat == SEAT_YIELDING)
        space_unseat(space);
    space_unref(space);
    flag_raise(client->changed);
}

static Space *find_longest_idle(const paddock_client *client, guint *ret_leaving)
{
    Space *best = NULL;
    *ret_leaving = 0;
    for (const GList *each = client->seated.head; each; each = each->next) {
        Space *space = each->data;
        *ret_leaving += space->seat == SEAT_YIELDING;
        if (space->seat == SEAT_TAKEN && !space->uses && !space->is_busy &&
            (!best || space->idle_since < best->idle_since))
            best = space;
    }
    return best;
}

static void make_room(Round *round)
{
    guint leaving;
    for (Space *space;
         (space = find_longest_idle(round->client, &leaving)) && leaving < round->wanted;) {
        if (round->now < space->idle_since + GRACE_MS) {
            round->next = MIN(round->next, space->idle_since + GRACE_MS);
            return;
        }
        space->seat = SEAT_YIELDING;
        workers_start(&round->client->threads, yield, space_ref(space));
    }
}

/* Returns false once the client is being freed. */
static bool look(Round *round)
{
    paddock_client *client = round->client;
    LOCKED(&client->lock);
    for (const GList *each = client->running.head; each; each = each->next)
        oversee(round, each->data);
    for (const GList *each = client->queued.head, *next; each; each = next) {
        next = each->next;
        consider(round, each->data);
    }
    make_room(round);
    return !client->is_closing;
}

static void dispatch(void *data)
{
    paddock_client *client = data;
    guint seats = (guint)json_get_integer(client->options, PADDOCK_MAX_SANDBOXES);
    for (guint64 number = 1;; number++) {
        flag_lower(client->changed);
        Round round = {client, number, now_ms(), NO_DEADLINE, seats};
        if (!look(&round))
            return;
        io_wait(client->changed, POLLIN, &(Wait){round.next, -1});
    }
}

/* It starts all our other threads, and they inherit its mask. */
static void start_dispatcher(paddock_client *client)
{
    sigset_t all, usual;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &usual);
    workers_start(&client->threads, dispatch, client);
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
    client->is_dispatching = true;
}

void dispatch_add(paddock_job *job)
{
    paddock_client *client = job->client;
    job->state = JOB_QUEUED;
    job->number = client->job_count++;
    g_queue_push_tail_link(&client->queued, &job->link);
    if (job->session)
        (*(ends(job) ? &job->session->endings : &job->session->jobs))++;
    if (!client->is_dispatching)
        start_dispatcher(client);
    flag_raise(client->changed);
}

void dispatch_stop(paddock_client *client)
{
    pthread_mutex_lock(&client->lock);
    client->is_closing = true;
    pthread_mutex_unlock(&client->lock);
    flag_raise(client->changed);
    workers_wait(&client->threads);
}

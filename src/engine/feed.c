#include "engine/feed.h"

#include <sys/resource.h>

#define EVENT_WEIGHT 1024
/* A feed has up to seven open, and feeds may take a quarter of what the engine can have. */
#define FILES_FOR_EACH 28
/* In one workspace, whose end nobody has been told of. */
#define UNTOLD_MAX 32

/* What waits in all of one person's feeds. Beyond it, each has room for only the second. */
#define QUOTA_WEIGHT ((gssize)64 << 20)
#define LEAST_WEIGHT ((size_t)64 << 10)
/* How fast their events are read only to be dropped, once there has been a burst. */
#define DROPPED_PER_SECOND (16 << 20)
#define BURST_SECONDS 4

struct Quota {
    gssize weight;        /* Atomic. */
    pthread_mutex_t lock; /* Guards the next. */
    gint64 paid_until;    /* In microseconds: when all that was dropped is due, at that rate. */
};

static const struct {
    const char *name, *plural, *joined;
    guint running_max;
    size_t weight_max;
} kinds[] = {
    [FEED_PROCESS] = {"process", "processes", "process.joined", 256, (size_t)512 << 10},
    [FEED_WATCH] = {"watch", "watches", "watch.joined", 32, (size_t)4 << 20},
};

typedef struct {
    json_t *details;
    size_t weight;
} Posted;

static void add_weight(Follower *follower, gssize weight)
{
    follower->weight += (size_t)weight;
    g_atomic_pointer_add(&follower->feed->quota->weight, weight);
}

static bool is_full(const Follower *follower)
{
    const Feed *feed = follower->feed;
    bool is_over_quota = (gssize)g_atomic_pointer_get(&feed->quota->weight) > QUOTA_WEIGHT;
    return follower->weight > (is_over_quota ? LEAST_WEIGHT : kinds[feed->kind].weight_max);
}

static json_t *pop(Follower *follower)
{
    g_autofree Posted *posted = g_queue_pop_head(&follower->events);
    add_weight(follower, posted ? -(gssize)posted->weight : 0);
    return posted ? posted->details : NULL;
}

static void push(Follower *follower, json_t *details, size_t weight)
{
    g_queue_push_tail(&follower->events,
                      g_memdup2(&(Posted){json_incref(details), weight}, sizeof(Posted)));
    add_weight(follower, (gssize)weight);
}

static void drop_all(Follower *follower)
{
    while (follower->weight)
        json_decref(pop(follower));
}

static void hand_over(Follower *from, Follower *to)
{
    to->events = from->events;
    to->weight = from->weight;
    g_queue_init(&from->events);
    from->weight = 0;
}

static void feed_clear(void *data)
{
    Feed *feed = data;
    if (feed->source)
        feed->free_source(feed->source);
    workspace_unref(feed->workspace);
    g_free(feed->person_id);
    g_free(feed->token_id);
    close(feed->stop);
    close(feed->over);
    close(feed->moved);
    json_decref(feed->about);
    g_ptr_array_unref(feed->followers);
    drop_all(&feed->backlog);
    g_atomic_rc_box_release(feed->quota);
    json_decref(feed->result);
    g_clear_error(&feed->error);
}

void feed_unref(Feed *feed)
{
    if (feed)
        g_atomic_rc_box_release_full(feed, feed_clear);
}

static bool is_among(const Feed *feed, const Workspace *workspace, FeedKind kind)
{
    return feed->workspace == workspace && feed->kind == kind;
}

/* The engine's lock must be held. */
static bool check_room(FeedKind kind, const Workspace *workspace, const Caller *caller,
                       GError **error)
{
    const GQueue *feeds = &workspace->engine->feeds;
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    guint here = 0, own = 0, affordable = (guint)MIN(files.rlim_cur / FILES_FOR_EACH, G_MAXUINT);
    for (const GList *each = feeds->head; each; each = each->next) {
        const Feed *feed = each->data;
        here += is_among(feed, workspace, kind) && !feed->is_over;
        own += g_str_equal(feed->person_id, caller->person_id);
    }
    if (here >= kinds[kind].running_max)
        return fail(error, ERROR_TOO_MANY, "a workspace can have %u %s at once. End some", here,
                    kinds[kind].plural);
    if (own >= affordable / 2)
        return fail(error, ERROR_TOO_MANY, "you have %u processes and watches, which is the limit",
                    own);
    return feeds->length < affordable ||
           fail(error, ERROR_UNAVAILABLE,
                "the server has all the processes and watches that it can");
}

/* The engine's lock must be held. */
static Quota *quota_of(const Engine *engine, const char *person_id)
{
    for (const GList *each = engine->feeds.head; each; each = each->next)
        if (g_str_equal(((Feed *)each->data)->person_id, person_id))
            return g_atomic_rc_box_acquire(((Feed *)each->data)->quota);
    return g_atomic_rc_box_new0(Quota);
}

Feed *feed_new(FeedKind kind, Workspace *workspace, const Caller *caller, GError **error)
{
    Engine *engine = workspace->engine;
    LOCKED(&engine->lock);
    if (!check_room(kind, workspace, caller, error))
        return NULL;
    Feed *feed = g_atomic_rc_box_new(Feed);
    *feed = (Feed){kind,
                   workspace_ref(workspace),
                   g_strdup(caller->person_id),
                   g_strdup(caller->token_id),
                   quota_of(engine, caller->person_id),
                   flag_new(),
                   flag_new(),
                   flag_new(),
                   .followers = g_ptr_array_new(),
                   .backlog.feed = feed};
    g_queue_push_tail(&engine->feeds, g_atomic_rc_box_acquire(feed));
    return feed;
}

void feed_launch(Feed *feed, json_t *about, WorkerFunction *keep)
{
    Engine *engine = feed->workspace->engine;
    LOCKED(&engine->lock);
    feed->about = about;
    workers_start(&engine->background, keep, g_atomic_rc_box_acquire(feed));
}

/* The engine's lock must be held. */
static void forget(Engine *engine, Feed *feed)
{
    flag_raise(feed->stop);
    if (g_queue_remove(&engine->feeds, feed))
        feed_unref(feed);
}

void feed_close(Feed *feed)
{
    Engine *engine = feed->workspace->engine;
    LOCKED(&engine->lock);
    forget(engine, feed);
}

static bool fits(const char *wanted, const char *id)
{
    return !wanted || g_strcmp0(wanted, id) == 0;
}

void feeds_close(Engine *engine, const char *workspace_id, const char *person_id,
                 const char *token_id)
{
    LOCKED(&engine->lock);
    for (GList *each = engine->feeds.head, *next; each; each = next) {
        Feed *feed = each->data;
        next = each->next;
        if (fits(workspace_id, feed->workspace->id) && fits(person_id, feed->person_id) &&
            fits(token_id, feed->token_id))
            forget(engine, feed);
    }
}

bool feed_has_room(Feed *feed)
{
    LOCKED(&feed->lock);
    flag_lower(feed->moved);
    for (guint i = 0; i < feed->followers->len; i++)
        if (is_full(feed->followers->pdata[i]))
            return false;
    return true;
}

static void wake_followers(const Feed *feed)
{
    for (guint i = 0; i < feed->followers->len; i++)
        flag_raise(((Follower *)feed->followers->pdata[i])->wake);
}

/* Returns the weight that was dropped to make room. */
static size_t deliver(Feed *feed, json_t *details, size_t weight)
{
    LOCKED(&feed->lock);
    for (guint i = 0; i < feed->followers->len; i++)
        push(feed->followers->pdata[i], details, weight);
    if (!feed->followers->len)
        push(&feed->backlog, details, weight);
    size_t before = feed->backlog.weight;
    for (; is_full(&feed->backlog); feed->dropped++)
        json_decref(pop(&feed->backlog));
    wake_followers(feed);
    return before - feed->backlog.weight;
}

/* Returns when the keeper may go on, on the clock of now_ms(). */
static gint64 pay_for_dropping(Quota *quota, size_t weight)
{
    LOCKED(&quota->lock);
    quota->paid_until = MAX(quota->paid_until, (now_ms() - (gint64)BURST_SECONDS * 1000) * 1000) +
                        (gint64)weight * G_USEC_PER_SEC / DROPPED_PER_SECOND;
    return quota->paid_until / 1000;
}

void feed_post(Feed *feed, const char *kind, json_t *details, size_t size)
{
    g_autoptr(json_t) owned = details;
    json_object_set_new(owned, "kind", json_string(kind));
    size_t dropped = deliver(feed, owned, size + EVENT_WEIGHT);
    if (dropped)
        io_poll(NULL, 0, &(Wait){pay_for_dropping(feed->quota, dropped), feed->stop});
}

static void retire(Feed *feed)
{
    const Workspace *workspace = feed->workspace;
    Engine *engine = workspace->engine;
    LOCKED(&engine->lock);
    feed->is_over = true;
    flag_raise(feed->over);
    guint untold = 0;
    for (GList *each = engine->feeds.tail, *previous; each; each = previous) {
        Feed *other = each->data;
        previous = each->prev;
        if (other->workspace == workspace && other->is_over &&
            (workspace->is_doomed || ++untold > UNTOLD_MAX))
            forget(engine, other);
    }
}

void feed_end(Feed *feed, json_t *result, GError *error)
{
    retire(feed);
    LOCKED(&feed->lock);
    feed->result = result;
    feed->error = error;
    wake_followers(feed);
}

bool feed_has_ended(Feed *feed)
{
    LOCKED(&feed->workspace->engine->lock);
    return feed->is_over;
}

Feed *feed_find(Workspace *workspace, FeedKind kind, const char *name, GError **error)
{
    LOCKED(&workspace->engine->lock);
    for (const GList *each = workspace->engine->feeds.tail; each; each = each->prev) {
        Feed *feed = each->data;
        if (is_among(feed, workspace, kind) &&
            (json_has_string(feed->about, "id", name) || json_has_string(feed->about, "tag", name)))
            return g_atomic_rc_box_acquire(feed);
    }
    fail(error, ERROR_NOT_FOUND, "there is no %s \"%s\". It may have ended", kinds[kind].name,
         name);
    return NULL;
}

json_t *feeds_list(Workspace *workspace, FeedKind kind)
{
    json_t *list = json_array();
    LOCKED(&workspace->engine->lock);
    for (const GList *each = workspace->engine->feeds.head; each; each = each->next) {
        const Feed *feed = each->data;
        if (is_among(feed, workspace, kind) && !feed->is_over)
            json_array_append_new(list, json_deep_copy(feed->about));
    }
    return list;
}

Follower *feed_join(Feed *feed)
{
    Follower *follower = g_new(Follower, 1);
    *follower = (Follower){g_atomic_rc_box_acquire(feed), .wake = flag_new()};
    LOCKED(&feed->lock);
    hand_over(&feed->backlog, follower);
    g_ptr_array_add(feed->followers, follower);
    return follower;
}

void follower_free(Follower *follower)
{
    if (!follower)
        return;
    g_autoptr(Feed) feed = follower->feed;
    LOCKED(&feed->lock);
    g_ptr_array_remove(feed->followers, follower);
    if (!feed->followers->len)
        hand_over(follower, &feed->backlog);
    flag_raise(feed->moved);
    drop_all(follower);
    close(follower->wake);
    g_free(follower);
}

bool feeds_have_command(Workspace *workspace)
{
    LOCKED(&workspace->engine->lock);
    for (const GList *each = workspace->engine->feeds.head; each; each = each->next) {
        Feed *feed = each->data;
        if (!is_among(feed, workspace, FEED_PROCESS) || feed->is_over)
            continue;
        LOCKED(&feed->lock);
        if (feed->followers->len)
            return true;
    }
    return false;
}

void feeds_dismiss(Workspace *workspace)
{
    LOCKED(&workspace->engine->lock);
    for (const GList *each = workspace->engine->feeds.head; each; each = each->next) {
        Feed *feed = each->data;
        LOCKED(&feed->lock);
        for (guint i = 0; feed->workspace == workspace && i < feed->followers->len; i++) {
            Follower *follower = feed->followers->pdata[i];
            follower->was_dismissed = true;
            flag_raise(follower->wake);
        }
    }
}

typedef enum { GOES_ON, HAS_ENDED, WAS_DISMISSED } Standing;

/* A copy, since others may be printing the same. With none, `*ret` says why. */
static json_t *take_next(Follower *follower, Standing *ret)
{
    Feed *feed = follower->feed;
    LOCKED(&feed->lock);
    flag_lower(follower->wake);
    if (follower->weight > LEAST_WEIGHT)
        flag_raise(feed->moved);
    g_autoptr(json_t) details = pop(follower);
    *ret = feed->result || feed->error ? HAS_ENDED
           : follower->was_dismissed   ? WAS_DISMISSED
                                       : GOES_ON;
    return json_deep_copy(details);
}

static json_t *conclude(Feed *feed, GError **error)
{
    feed_close(feed);
    if (feed->error)
        g_propagate_error(error, g_error_copy(feed->error));
    return json_deep_copy(feed->result);
}

json_t *follower_run(Follower *follower, const Caller *caller, GError **error)
{
    Feed *feed = follower->feed;
    const char *id = feed->workspace->id;
    bool is_here = caller_tell(caller, id, kinds[feed->kind].joined, json_deep_copy(feed->about));
    for (Standing standing; is_here && now_ms() < caller->wait.deadline;) {
        json_t *details = take_next(follower, &standing);
        if (!details && standing == HAS_ENDED)
            return conclude(feed, error);
        if (!details && standing == WAS_DISMISSED) {
            fail(error, ERROR_CONFLICT, "the workspace was paused");
            return NULL;
        }
        is_here = details ? caller_tell(caller, id, json_get_string(details, "kind"), details)
                          : io_wait(follower->wake, POLLIN, &caller->wait);
    }
    errno = now_ms() < caller->wait.deadline ? ECANCELED : ETIMEDOUT;
    fail_errno(error, "following the %s", kinds[feed->kind].name);
    return NULL;
}

/* NULL if it has ended, and nothing is left. */
static json_t *empty_backlog(Feed *feed)
{
    LOCKED(&feed->lock);
    if ((feed->result || feed->error) && !feed->backlog.weight)
        return NULL;
    json_t *events = json_array();
    while (feed->backlog.weight) {
        g_autoptr(json_t) details = pop(&feed->backlog);
        json_array_append_new(events, json_deep_copy(details));
    }
    json_t *taken = json_pack("{so sI}", "events", events, "dropped", (json_int_t)feed->dropped);
    feed->dropped = 0;
    return taken;
}

json_t *feed_take(Feed *feed, GError **error)
{
    json_t *taken = empty_backlog(feed);
    return taken ? taken : conclude(feed, error);
}

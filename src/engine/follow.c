#include "engine/follow.h"

#include <signal.h>

#include "engine/room_report.h"
#include "store/events.h"
#include "wire/scope.h"

#define REMARKS_MAX 20

typedef struct {
    Store *store;
    const Caller *caller;
    const char *workspace_id;
    const char *session_id; /* NULL for every session. */
    gint64 after;
    const Turn *turn; /* Or NULL. What follows its last event is the next one's. */
} Follower;

/* A turn's caller has been told of a wait before it as that went on. */
static bool is_past_wait(const Follower *follower, const json_t *message)
{
    if (!follower->turn ||
        !json_has_string(json_object_get(message, "metadata"), "kind", ROOM_QUEUED))
        return false;
    g_autoptr(json_t) standing =
        room_announced_standing(follower->turn->workspace->engine, follower->workspace_id);
    return !standing;
}

/* An errand's message is the workspace's too, but a client would take its end for its own turn's.
 */
static bool is_wanted(const Follower *follower, const json_t *event)
{
    const json_t *message = event_message(event);
    EventType type = event_type(event);
    if (is_past_wait(follower, message))
        return false;
    return !follower->session_id || json_has_string(message, "session_id", follower->session_id) ||
           (json_has_string(message, "session_id", follower->workspace_id) &&
            type != EVENT_USER_PROMPT && type != EVENT_TURN_ENDED);
}

/* Sends one batch. Returns how many events it had, or -1. */
static gssize send_batch(Follower *follower, GError **error)
{
    g_autoptr(json_t) events =
        events_read(follower->store, follower->workspace_id, follower->after, error);
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        gint64 last = follower->turn ? follower->turn->last : 0;
        if (last && follower->after >= last)
            return 0;
        follower->after = json_get_integer(event_message(event), "sequence");
        if (is_wanted(follower, event) && !follower->caller->send_event(follower->caller, event)) {
            fail(error, ERROR_CANCELLED, "the caller has gone");
            return -1;
        }
    }
    return events ? (gssize)json_array_size(events) : -1;
}

static void await_change(const EventWatch *watch, const Caller *caller, int done)
{
    struct pollfd fds[] = {{watch->flag, POLLIN, 0}, {done, POLLIN, 0}};
    io_poll(fds, COUNT(fds), &caller->wait);
    flag_lower(watch->flag);
}

bool follow_log(Engine *engine, const char *workspace_id, const Caller *caller, gint64 after,
                bool goes_on, GError **error)
{
    Follower follower = {engine->store, caller, workspace_id, NULL, after};
    g_autoptr(EventWatch) watch = events_watch(engine->store, workspace_id);
    while (!flag_is_raised(caller->wait.cancel_fd)) {
        gssize count = send_batch(&follower, error);
        if (count < 0)
            return false;
        if (count > 0)
            continue;
        g_autoptr(WorkspaceRow) row =
            goes_on ? store_workspace(engine->store, workspace_id, NULL) : NULL;
        if (!row)
            return true;
        await_change(watch, caller, -1);
    }
    return fail(error, ERROR_CANCELLED, "interrupted");
}

/* Returns false if the caller has gone. */
static bool heed_signal(Turn *turn, const Caller *caller, GError **error)
{
    int number = flag_is_raised(caller->wait.cancel_fd) ? caller->take_signal(caller) : 0;
    if (number > 0 && number != SIGWINCH)
        flag_raise(turn->stop);
    return number >= 0 || fail(error, ERROR_CANCELLED, "the caller has gone");
}

/* The log is not sent before the turn has begun, so meanwhile it only says when to look. */
static bool await_beginning(Turn *turn, const Caller *caller, GError **error)
{
    const Workspace *workspace = turn->workspace;
    g_autoptr(EventWatch) watch = events_watch(workspace->engine->store, workspace->id);
    g_autoptr(json_t) told = NULL;
    while (!flag_is_raised(turn->begun) && !flag_is_raised(turn->done)) {
        flag_lower(watch->flag);
        g_autoptr(json_t) standing = room_announced_standing(workspace->engine, workspace->id);
        if (standing && !json_equal(standing, told)) {
            room_tell(caller, workspace->id, standing);
            json_decref(told);
            told = g_steal_pointer(&standing);
        }
        struct pollfd fds[] = {
            {turn->begun, POLLIN, 0}, {turn->done, POLLIN, 0}, {watch->flag, POLLIN, 0}};
        if (!io_poll(fds, COUNT(fds), &caller->wait) && !heed_signal(turn, caller, error))
            return false;
    }
    return true;
}

bool follow_await_start(Turn *turn, const Caller *caller, GError **error)
{
    if (turn->was_queued && !flag_is_raised(turn->begun))
        caller_tell(caller, turn->session_id, "notice",
                    json_pack("{ss}", "text",
                              "The agent is still at work. This is queued, and comes next."));
    if (!await_beginning(turn, caller, error))
        return false;
    if (!flag_is_raised(turn->begun))
        g_propagate_error(error, g_error_copy(turn->error));
    return flag_is_raised(turn->begun);
}

bool follow_turn(Turn *turn, const Caller *caller, gint64 after, GError **error)
{
    if (!follow_await_start(turn, caller, error))
        return false;
    const Workspace *workspace = turn->workspace;
    Follower follower = {workspace->engine->store,
                         caller,
                         workspace->id,
                         turn->session_id,
                         after == ITS_START ? turn->after : after,
                         turn};
    g_autoptr(EventWatch) watch = events_watch(follower.store, workspace->id);
    while (heed_signal(turn, caller, error)) {
        /* Asked before reading, so that an empty batch then means that nothing more will come. */
        bool is_done = flag_is_raised(turn->done);
        gssize count = send_batch(&follower, error);
        /* A caller who has gone may have asked for a stop first. */
        if (count < 0)
            heed_signal(turn, caller, NULL);
        if (count < 0 || (count == 0 && is_done))
            return count == 0;
        if (count == 0)
            await_change(watch, caller, turn->done);
    }
    return false;
}

json_t *follow_remarks(const Turn *turn)
{
    const Workspace *workspace = turn->workspace;
    g_autoptr(GHashTable) seen = string_set_new();
    json_t *remarks = json_array();
    for (gint64 after = turn->after, before = -1; after > before;) {
        g_autoptr(json_t) events =
            events_read(workspace->engine->store, workspace->id, before = after, NULL);
        for (size_t i = 0; i < json_array_size(events); i++) {
            const json_t *message = event_message(json_array_get(events, i));
            const char *text = json_get_string(json_object_get(message, "metadata"), "text");
            after = json_get_integer(message, "sequence");
            if (text && json_array_size(remarks) < REMARKS_MAX &&
                g_hash_table_add(seen, g_strdup(text)))
                json_array_append_new(remarks, json_string(text));
        }
    }
    return remarks;
}

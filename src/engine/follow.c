#include "engine/follow.h"

#include "store/events.h"
#include "wire/scope.h"

typedef struct {
    Store *store;
    const Caller *caller;
    const char *workspace_id;
    const char *session_id; /* NULL for every session. */
    gint64 after;
} Follower;

static bool is_wanted(const Follower *follower, const json_t *message)
{
    return !follower->session_id || json_has_string(message, "session_id", follower->session_id) ||
           json_has_string(message, "session_id", follower->workspace_id);
}

/* Sends one batch. Returns how many events it had, or -1. */
static gssize send_batch(Follower *follower, GError **error)
{
    g_autoptr(json_t) events =
        events_read(follower->store, follower->workspace_id, follower->after, error);
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        follower->after = json_get_integer(event_message(event), "sequence");
        if (is_wanted(follower, event_message(event)) &&
            !follower->caller->send_event(follower->caller, event)) {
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

bool follow_turn(Turn *turn, const Caller *caller, gint64 after, GError **error)
{
    const Workspace *workspace = turn->workspace;
    Follower follower = {workspace->engine->store, caller, workspace->id, turn->session->id, after};
    g_autoptr(EventWatch) watch = events_watch(follower.store, workspace->id);
    for (;;) {
        int number = flag_is_raised(caller->wait.cancel_fd) ? caller->take_signal(caller) : 0;
        if (number < 0)
            return fail(error, ERROR_CANCELLED, "the caller has gone");
        if (number > 0)
            flag_raise(turn->stop);
        /* Asked before reading, so that an empty batch then means that nothing more will come. */
        bool is_done = flag_is_raised(turn->done);
        gssize count = send_batch(&follower, error);
        /* A caller who has gone may have asked for a stop first. */
        if (count < 0 && flag_is_raised(caller->wait.cancel_fd) && caller->take_signal(caller) > 0)
            flag_raise(turn->stop);
        if (count < 0 || (count == 0 && is_done))
            return count == 0;
        if (count == 0)
            await_change(watch, caller, turn->done);
    }
}

#include "engine/replay.h"

#include "base/string_sets.h"
#include "store/events.h"
#include "store/workspaces.h"

bool replay_stored(Engine *engine, const char *workspace_id, const Caller *caller, Replay *replay,
                   GError **error)
{
    while (!flag_is_raised(caller->wait.cancel_fd)) {
        g_autoptr(json_t) events = events_read(engine->store, workspace_id, replay->after, error);
        if (!json_array_size(events) || !replay->limit)
            return events != NULL;
        for (size_t i = 0; i < json_array_size(events) && replay->limit; i++) {
            const json_t *event = json_array_get(events, i), *message = event_message(event);
            replay->after = json_get_integer(message, "sequence");
            if (replay->session_id && !json_has_string(message, "session_id", replay->session_id))
                continue;
            if (!caller->send_event(caller, event))
                return fail(error, ERROR_CANCELLED, "the caller has gone");
            replay->limit--;
        }
    }
    return fail(error, ERROR_CANCELLED, "interrupted");
}

/* `*ret` stays NULL while there may be more to come. */
static bool find_ending(Store *store, const char *workspace_id, json_t **ret, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(WorkspaceRow) row = store_workspace(store, workspace_id, &cause);
    if (!row && !error_is(cause, ERROR_NOT_FOUND))
        return fail_with(error, &cause);
    const char *state = row ? row->state : STATE_DEAD;
    if (g_strv_contains(STRV(STATE_ERROR, STATE_ENDED, STATE_DEAD), state))
        *ret =
            json_pack("{ss s{ss so}}", "event_type", "runtime.state", "metadata", "runtime_state",
                      state, "error_message", json_text(row ? row->error_message : NULL));
    return true;
}

bool replay_to_end(Engine *engine, const char *workspace_id, const Caller *caller, gint64 after,
                   GError **error)
{
    g_autoptr(EventWatch) watch = events_watch(engine->store, workspace_id);
    for (Replay replay = {after, G_MAXINT64};; flag_lower(watch->flag)) {
        /* The state is read first, so that the event which tells of it is among those sent. */
        g_autoptr(json_t) ending = NULL;
        if (!find_ending(engine->store, workspace_id, &ending, error) ||
            !replay_stored(engine, workspace_id, caller, &replay, error))
            return false;
        if (ending)
            return caller->send_event(caller, ending) ||
                   fail(error, ERROR_CANCELLED, "the caller has gone");
        io_wait(watch->flag, POLLIN, &caller->wait);
    }
}

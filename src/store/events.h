/* Each workspace's event log. Numbers start at 1 and have no gaps. Every reader, live or late, is
 * served from here at its own pace, so none can lose an event or delay another. */
#pragma once

#include "base/event.h"
#include "store/store.h"

/* Takes `message`; see event_new(). */
bool events_append(Store *store, const char *workspace_id, EventType type, const char *session_id,
                   json_t *message, GError **error);

/* Logs an EVENT_RUNTIME_STATE and stores its state, so that whoever has read the one finds the
 * other. Takes `metadata`. The rest is as for store_set_state(). */
bool events_append_state(Store *store, const char *workspace_id, json_t *metadata,
                         const char *error_message, bool durable, GError **error);

/* An array of the next few events after that number. Empty at the end of the log. */
json_t *events_read(Store *store, const char *workspace_id, gint64 after, GError **error);

/* The latest number, or 0. */
gint64 events_last(Store *store, const char *workspace_id);

/* Each {command_id, role} that has started and not ended. It reads the whole log. */
json_t *events_open_commands(Store *store, const char *workspace_id, GError **error);

/* Whether a message with that id has begun its turn, or has been queued. */
bool events_have_message(Store *store, const char *workspace_id, const char *message_id);

typedef struct {
    Store *store;
    char *workspace_id;
    int flag; /* Raised by every append. Lower it before reading. */
} EventWatch;

/* With no `workspace_id`, of all logs. */
EventWatch *events_watch(Store *store, const char *workspace_id);
void events_unwatch(EventWatch *watch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EventWatch, events_unwatch)

/* Raises the flags with no new event, as when the workspace has gone. */
void events_wake(Store *store, const char *workspace_id);

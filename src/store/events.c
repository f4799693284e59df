#include "store/events.h"

#include <unistd.h>

#include "store/query.h"
#include "store/workspaces.h"

bool events_append(Store *store, const char *workspace_id, EventType type, const char *session_id,
                   json_t *message, GError **error)
{
    g_autoptr(json_t) event = event_new(type, session_id, message);
    g_autofree char *body = json_to_line(event);
    /* The number is chosen by the statement that stores it, so a failed write takes none. */
    if (!store_write(store, ORDINARY, error,
                     "INSERT INTO events VALUES (?1, 1 + coalesce("
                     "(SELECT max(sequence) FROM events WHERE workspace_id = ?1), 0), ?2)",
                     "ss", workspace_id, body))
        return false;
    events_wake(store, workspace_id);
    return true;
}

bool events_append_state(Store *store, const char *workspace_id, json_t *metadata,
                         const char *error_message, bool durable, GError **error)
{
    g_autoptr(json_t) owned = metadata;
    LOCKED(&store->lock);
    return events_append(store, workspace_id, EVENT_RUNTIME_STATE, workspace_id,
                         json_pack("{sO}", "metadata", owned), error) &&
           store_set_state(store, workspace_id, json_get_string(owned, "runtime_state"),
                           error_message, durable, error);
}

json_t *events_read(Store *store, const char *workspace_id, gint64 after, GError **error)
{
    g_autoptr(json_t) events = json_array();
    g_auto(Query) query =
        query_start(store,
                    "SELECT sequence, body FROM events WHERE workspace_id = ? AND sequence > ? "
                    "ORDER BY sequence LIMIT 64",
                    "si", workspace_id, after);
    while (query_next(&query)) {
        g_autofree char *body = query_string(&query, 1);
        json_t *event = json_loads(body, 0, NULL);
        if (!event) {
            fail(error, ERROR_FAILED, "event %ld in " STORE_FILE " is damaged",
                 query_integer(&query, 0));
            return NULL;
        }
        json_object_set_new(event_message(event), "sequence",
                            json_integer(query_integer(&query, 0)));
        json_array_append_new(events, event);
    }
    return query_end(&query, error) ? g_steal_pointer(&events) : NULL;
}

gint64 events_last(Store *store, const char *workspace_id)
{
    g_auto(Query) query = query_start(
        store, "SELECT max(sequence) FROM events WHERE workspace_id = ?", "s", workspace_id);
    return query_next(&query) ? query_integer(&query, 0) : 0;
}

json_t *events_open_commands(Store *store, const char *workspace_id, GError **error)
{
    g_auto(Query) query = query_start(
        store,
        "SELECT json_extract(body, '$.message.metadata.command_id') AS command_id, "
        "json_extract(body, '$.message.metadata.role') AS role FROM events WHERE workspace_id = ? "
        "AND instr(body, 'command_id') GROUP BY 1 HAVING command_id IS NOT NULL AND count(*) = 1",
        "s", workspace_id);
    return query_objects(&query, error);
}

bool events_have_message(Store *store, const char *workspace_id, const char *message_id)
{
    /* Looking for the text first saves parsing every event. */
    g_auto(Query) query =
        query_start(store,
                    "SELECT 1 FROM events WHERE workspace_id = ?1 AND instr(body, ?2) AND "
                    "json_extract(body, '$.message.metadata.message_id') = ?2",
                    "ss", workspace_id, message_id);
    return query_next(&query);
}

EventWatch *events_watch(Store *store, const char *workspace_id)
{
    EventWatch *watch = g_new(EventWatch, 1);
    *watch = (EventWatch){store, g_strdup(workspace_id), flag_new()};
    LOCKED(&store->lock);
    g_ptr_array_add(store->watches, watch);
    return watch;
}

void events_unwatch(EventWatch *watch)
{
    LOCKED(&watch->store->lock);
    g_ptr_array_remove_fast(watch->store->watches, watch);
    close(watch->flag);
    g_free(watch->workspace_id);
    g_free(watch);
}

void events_wake(Store *store, const char *workspace_id)
{
    LOCKED(&store->lock);
    for (guint i = 0; i < store->watches->len; i++) {
        const EventWatch *watch = store->watches->pdata[i];
        if (!watch->workspace_id || g_str_equal(watch->workspace_id, workspace_id))
            flag_raise(watch->flag);
    }
}

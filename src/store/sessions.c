#include "store/sessions.h"

#include "base/ids.h"
#include "store/query.h"

#define SELECT_ROWS                                                                                \
    "SELECT id, workspace_id, harness, model, last_active, "                                       \
    "(SELECT conversation_tree FROM turns WHERE session_id = s.id "                                \
    " AND conversation_tree IS NOT NULL ORDER BY id DESC), "                                       \
    "(SELECT count(*) FROM turns WHERE session_id = s.id), "                                       \
    "(SELECT max(id) FROM turns WHERE session_id = s.id AND ended_at IS NULL), "                   \
    "agent_session_id FROM sessions s "

void session_row_free(SessionRow *row)
{
    if (!row)
        return;
    g_free(row->id);
    g_free(row->workspace_id);
    g_free(row->harness);
    g_free(row->agent_session_id);
    g_free(row->model);
    g_free(row->last_active);
    g_free(row->conversation_tree);
    g_free(row);
}

static GPtrArray *read_rows(Query *query, GError **error)
{
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func((GDestroyNotify)session_row_free);
    while (query_next(query)) {
        SessionRow *row = g_new(SessionRow, 1);
        *row = (SessionRow){
            .id = query_string(query, 0),
            .workspace_id = query_string(query, 1),
            .harness = query_string(query, 2),
            .model = query_string(query, 3),
            .last_active = query_string(query, 4),
            .conversation_tree = query_string(query, 5),
            .turn_count = query_integer(query, 6),
            .running_turn = query_integer(query, 7),
            .agent_session_id = query_string(query, 8),
        };
        g_ptr_array_add(rows, row);
    }
    return query_end(query, error) ? g_steal_pointer(&rows) : NULL;
}

GPtrArray *store_sessions(Store *store, const char *workspace_id, GError **error)
{
    g_auto(Query) query = query_start(
        store, SELECT_ROWS "WHERE workspace_id = ? ORDER BY last_active DESC", "s", workspace_id);
    return read_rows(&query, error);
}

GPtrArray *store_running_sessions(Store *store, GError **error)
{
    g_auto(Query) query = query_start(
        store, SELECT_ROWS "WHERE id IN (SELECT session_id FROM turns WHERE ended_at IS NULL)", "");
    return read_rows(&query, error);
}

bool store_begin_turn(Store *store, const SessionRow *session, const char *person_id,
                      gint64 *ret_turn, GError **error)
{
    g_autofree char *now = timestamp_now();
    LOCKED(&store->lock);
    if (!store_write(store, ORDINARY, error,
                     "INSERT INTO sessions VALUES (?1, ?2, ?3, ?6, ?4, ?5, ?1) "
                     "ON CONFLICT DO UPDATE SET model = ?4, last_active = ?5",
                     "ssssss", session->id, session->workspace_id, session->harness, session->model,
                     now, session->agent_session_id) ||
        /* An earlier one may have ended when the disk was too full to say so. */
        !store_write(store, ORDINARY, error,
                     "UPDATE turns SET ended_at = ? WHERE session_id = ? AND ended_at IS NULL",
                     "ss", now, session->id) ||
        !store_write(store, ORDINARY, error,
                     "INSERT INTO turns (session_id, person_id, started_at) VALUES (?, ?, ?)",
                     "sss", session->id, person_id, now))
        return false;
    *ret_turn = sqlite3_last_insert_rowid(store->db);
    return true;
}

bool store_end_turn(Store *store, const SessionRow *session, gint64 turn,
                    const char *conversation_tree, GError **error)
{
    g_autofree char *now = timestamp_now();
    return store_write(store, ORDINARY, error,
                       "UPDATE sessions SET agent_session_id = ? WHERE id = ?", "ss",
                       session->agent_session_id, session->id) &&
           store_write(
               store, DURABLE, error,
               "UPDATE turns SET ended_at = ?, conversation_tree = ?, draft_tree = "
               "(SELECT w.draft_tree FROM workspaces w JOIN sessions s ON workspace_id = w.id "
               " WHERE s.id = session_id) WHERE id = ?",
               "ssi", now, conversation_tree, turn);
}

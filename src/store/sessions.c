#include "store/sessions.h"

#include "base/ids.h"
#include "store/events.h"
#include "store/query.h"

#define SELECT_ROWS                                                                                \
    "SELECT id, workspace_id, harness, model, last_active, "                                       \
    "(SELECT conversation_tree FROM turns WHERE session_id = s.id "                                \
    " AND conversation_tree IS NOT NULL AND NOT is_undone ORDER BY id DESC), "                     \
    "(SELECT count(*) FROM turns WHERE session_id = s.id AND NOT is_undone), "                     \
    "(SELECT max(id) FROM turns WHERE session_id = s.id AND ended_at IS NULL), "                   \
    "agent_session_id, file_key, queued, title FROM sessions s "

#define INSERT_ROW                                                                                 \
    "INSERT INTO sessions (id, workspace_id, harness, agent_session_id, model, last_active, "      \
    "file_key, title, is_declared) "

#define TURNS_OF_WORKSPACE                                                                         \
    "FROM turns t JOIN sessions s ON s.id = session_id WHERE workspace_id = ?"

void session_row_free(SessionRow *row)
{
    if (!row)
        return;
    g_free(row->id);
    g_free(row->workspace_id);
    g_free(row->harness);
    g_free(row->agent_session_id);
    g_free(row->model);
    g_free(row->file_key);
    g_free(row->last_active);
    g_free(row->title);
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
            .file_key = query_string(query, 9),
            .queued = query_integer(query, 10),
            .title = query_string(query, 11),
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
        store,
        SELECT_ROWS "WHERE queued OR id IN (SELECT session_id FROM turns WHERE ended_at IS NULL)",
        "");
    return read_rows(&query, error);
}

SessionRow *store_session(Store *store, const char *id, GError **error)
{
    g_auto(Query) query = query_start(store, SELECT_ROWS "WHERE id = ?", "s", id);
    g_autoptr(GPtrArray) rows = read_rows(&query, error);
    if (rows && !rows->len)
        fail(error, ERROR_NOT_FOUND, "the workspace has been removed");
    return rows && rows->len ? g_ptr_array_steal_index(rows, 0) : NULL;
}

bool store_touch_session(Store *store, const SessionRow *session, GError **error)
{
    g_autofree char *now = timestamp_now();
    return store_write(store, ORDINARY, error,
                       INSERT_ROW "VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, NULL, 0) ON CONFLICT DO "
                                  "UPDATE SET last_active = ?6",
                       "sssssss", session->id, session->workspace_id, session->harness,
                       session->agent_session_id, session->model, now, session->file_key);
}

bool store_declare_session(Store *store, const SessionRow *session, GError **error)
{
    g_autofree char *now = timestamp_now();
    return store_write(store, DURABLE, error, INSERT_ROW "VALUES (?, ?, ?, ?, ?, ?, ?, NULL, 1)",
                       "sssssss", session->id, session->workspace_id, session->harness,
                       session->agent_session_id, session->model, now, session->file_key);
}

bool store_set_session_harness(Store *store, const char *id, const SessionRow *like, GError **error)
{
    LOCKED(&store->lock);
    return store_write(store, DURABLE, error,
                       "UPDATE sessions SET harness = ?2, model = ?3 WHERE id = ?1 AND NOT EXISTS "
                       "(SELECT 1 FROM turns WHERE session_id = ?1)",
                       "sss", id, like->harness, like->model) &&
           (sqlite3_changes(store->db) || fail(error, ERROR_CONFLICT, SESSION_HAS_BEGUN));
}

void store_title_session(Store *store, const char *id, const char *prompt)
{
    store_write(store, ORDINARY, NULL,
                "UPDATE sessions SET title = substr(?, 1, 50) WHERE id = ? AND title IS NULL", "ss",
                prompt, id);
}

bool store_set_agent_session(Store *store, const SessionRow *session, GError **error)
{
    return store_write(store, ORDINARY, error,
                       "UPDATE sessions SET agent_session_id = ? WHERE id = ?", "ss",
                       session->agent_session_id, session->id);
}

void store_set_session_model(Store *store, const char *id, const char *model)
{
    store_write(store, ORDINARY, NULL, "UPDATE sessions SET model = ? WHERE id = ?", "ss", model,
                id);
}

void store_count_queued(Store *store, const char *id, gint64 change)
{
    store_write(store, ORDINARY, NULL,
                "UPDATE sessions SET queued = max(queued + ?, 0) WHERE id = ?", "is", change, id);
}

void store_remove_unused_session(Store *store, const char *id)
{
    store_write(store, ORDINARY, NULL,
                "DELETE FROM sessions WHERE id = ?1 AND NOT is_declared AND NOT EXISTS "
                "(SELECT 1 FROM turns WHERE session_id = ?1)",
                "s", id);
}

bool store_copy_sessions(Store *store, const char *from_workspace, const char *to_workspace,
                         GError **error)
{
    g_autoptr(GPtrArray) sessions = store_sessions(store, from_workspace, error);
    for (guint i = 0; sessions && i < sessions->len; i++) {
        g_autofree char *id = id_new();
        if (!store_write(store, ORDINARY, error,
                         INSERT_ROW "SELECT ?, ?, harness, agent_session_id, model, last_active, "
                                    "file_key, title, is_declared FROM sessions WHERE id = ?",
                         "sss", id, to_workspace, ((SessionRow *)sessions->pdata[i])->id))
            return false;
    }
    return sessions &&
           store_write(store, ORDINARY, error,
                       "INSERT INTO turns SELECT NULL, copy.id, person_id, started_at, "
                       "ended_at, draft_tree, conversation_tree, "
                       "before_tree, files_before, files_after, t.agent_session_id, is_undone "
                       "FROM turns t JOIN "
                       "sessions s ON s.id = session_id "
                       "JOIN sessions copy ON copy.file_key = s.file_key WHERE "
                       "s.workspace_id = ? AND copy.workspace_id = ? ORDER BY t.id",
                       "ss", from_workspace, to_workspace);
}

void turn_row_free(TurnRow *row)
{
    if (!row)
        return;
    g_free(row->session_id);
    g_free(row->before_tree);
    g_free(row->draft_tree);
    g_free(row->files_before);
    g_free(row->files_after);
    g_free(row);
}

GPtrArray *store_turns(Store *store, const char *workspace_id, GError **error)
{
    g_auto(Query) query =
        query_start(store,
                    "SELECT t.id, session_id, before_tree, draft_tree, files_before, files_after, "
                    "is_undone " TURNS_OF_WORKSPACE " ORDER BY t.id",
                    "s", workspace_id);
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func((GDestroyNotify)turn_row_free);
    while (query_next(&query)) {
        TurnRow *row = g_new(TurnRow, 1);
        *row = (TurnRow){query_integer(&query, 0), rows->len + 1,           query_string(&query, 1),
                         query_string(&query, 2),  query_string(&query, 3), query_string(&query, 4),
                         query_string(&query, 5),  query_integer(&query, 6)};
        g_ptr_array_add(rows, row);
    }
    return query_end(&query, error) ? g_steal_pointer(&rows) : NULL;
}

bool store_begin_turn(Store *store, const SessionRow *session, const char *person_id,
                      gint64 *ret_id, gint64 *ret_number, GError **error)
{
    g_autofree char *now = timestamp_now();
    LOCKED(&store->lock);
    /* An earlier one may have ended when the disk was too full to say so. */
    if (!store_write(store, ORDINARY, error,
                     "UPDATE turns SET ended_at = ? WHERE session_id = ? AND ended_at IS NULL",
                     "ss", now, session->id) ||
        !store_write(store, ORDINARY, error,
                     "INSERT INTO turns (session_id, person_id, started_at) VALUES (?, ?, ?)",
                     "sss", session->id, person_id, now))
        return false;
    *ret_id = sqlite3_last_insert_rowid(store->db);
    g_auto(Query) query =
        query_start(store, "SELECT count(*) " TURNS_OF_WORKSPACE, "s", session->workspace_id);
    *ret_number = query_next(&query) ? query_integer(&query, 0) : 0;
    return true;
}

bool store_set_turn_trees(Store *store, gint64 turn, const TurnTrees *trees, GError **error)
{
    return store_write(store, ORDINARY, error,
                       "UPDATE turns SET before_tree = coalesce(before_tree, ?), "
                       "draft_tree = coalesce(?, draft_tree), "
                       "files_before = coalesce(?, files_before), "
                       "files_after = coalesce(?, files_after), "
                       "conversation_tree = coalesce(?, conversation_tree) WHERE id = ?",
                       "sssssi", trees->before, trees->draft, trees->files_before,
                       trees->files_after, trees->conversation, turn);
}

bool store_log_ending(Store *store, const SessionRow *session, const json_t *ending, GError **error)
{
    json_t *failure = json_object_get(ending, "error_message");
    return (!failure || events_append(store, session->workspace_id, EVENT_ERROR, session->id,
                                      json_pack("{sO}", "error_message", failure), error)) &&
           events_append(store, session->workspace_id, EVENT_TURN_ENDED, session->id,
                         json_deep_copy(ending), error);
}

bool store_end_turn(Store *store, const SessionRow *session, gint64 turn, const TurnTrees *trees,
                    const json_t *ending, GError **error)
{
    g_autofree char *now = timestamp_now();
    LOCKED(&store->lock);
    bool written = store_begin(store, error) && store_set_agent_session(store, session, error) &&
                   store_set_turn_trees(store, turn, trees, error) &&
                   store_write(store, ORDINARY, error,
                               "UPDATE turns SET ended_at = ?, agent_session_id = ? WHERE id = ?",
                               "ssi", now, session->agent_session_id, turn) &&
                   store_log_ending(store, session, ending, error);
    return store_finish(store, written, error);
}

bool store_undo_turn(Store *store, const char *workspace_id, const TurnRow *turn, const char *draft,
                     GError **error)
{
    LOCKED(&store->lock);
    bool written =
        store_begin(store, error) &&
        store_write(store, ORDINARY, error, "UPDATE turns SET is_undone = 1 WHERE id = ?", "i",
                    turn->id) &&
        store_write(store, ORDINARY, error, "UPDATE workspaces SET draft_tree = ? WHERE id = ?",
                    "ss", draft, workspace_id) &&
        store_write(store, ORDINARY, error,
                    "UPDATE sessions SET agent_session_id = coalesce((SELECT agent_session_id FROM "
                    "turns WHERE session_id = ?1 "
                    "AND conversation_tree IS NOT NULL AND NOT is_undone ORDER BY id DESC), "
                    "file_key) WHERE id = ?1",
                    "s", turn->session_id);
    return store_finish(store, written, error);
}

void store_note_errand(Store *store, const char *workspace_id, bool is_open)
{
    store_write(store, ORDINARY, NULL, "UPDATE workspaces SET has_errand = ? WHERE id = ?", "is",
                (gint64)is_open, workspace_id);
}

GPtrArray *store_open_errands(Store *store)
{
    GPtrArray *ids = g_ptr_array_new_with_free_func(g_free);
    g_auto(Query) query = query_start(store, "SELECT id FROM workspaces WHERE has_errand", "");
    while (query_next(&query))
        g_ptr_array_add(ids, query_string(&query, 0));
    return ids;
}

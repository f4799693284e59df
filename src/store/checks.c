#include "store/checks.h"

#include "store/query.h"

/* `*ret` is the first column of the next row, or NULL if there is none. */
static bool next_json(Query *query, json_t **ret, GError **error)
{
    *ret = NULL;
    if (!query_next(query))
        return query_end(query, error);
    g_autofree char *text = query_string(query, 0);
    *ret = json_loads(text, 0, NULL);
    return *ret || fail(error, ERROR_FAILED, "a record in " STORE_FILE " is damaged");
}

bool store_add_approval(Store *store, const char *project_id, const char *folder,
                        const json_t *environment, GError **error)
{
    g_autofree char *text = json_to_line(environment);
    return store_write(store, DURABLE, error, "INSERT INTO approvals VALUES (NULL, ?, ?, ?)", "sss",
                       project_id, folder, text);
}

bool store_approval(Store *store, const WorkspaceRow *row, json_t **ret, GError **error)
{
    g_auto(Query) query = query_start(
        store,
        "SELECT environment FROM approvals WHERE project_id = ?1 "
        "ORDER BY folder = '' OR instr(?2 || '/', folder || '/') = 1 DESC, id DESC LIMIT 1",
        "ss", row->project_id, row->subfolder);
    return next_json(&query, ret, error);
}

bool store_note_offer(Store *store, const char *project_id)
{
    LOCKED(&store->lock);
    return store_write(store, ORDINARY, NULL,
                       "UPDATE projects SET was_offered = 1 WHERE id = ? AND NOT was_offered", "s",
                       project_id) &&
           sqlite3_changes(store->db);
}

bool store_begin_check(Store *store, const char *workspace_id, const json_t *record, GError **error)
{
    g_autofree char *text = json_to_line(record);
    return store_write(store, ORDINARY, error, "INSERT INTO checks VALUES (NULL, ?, ?, ?, ?, 1, ?)",
                       "sssss", json_get_string(record, "check_id"), workspace_id,
                       json_get_string(record, "tree"),
                       json_get_string(json_object_get(record, "environment"), "id"), text);
}

bool store_end_check(Store *store, const json_t *record, GError **error)
{
    g_autofree char *text = json_to_line(record);
    return store_write(store, DURABLE, error,
                       "UPDATE checks SET is_running = 0, record = ? WHERE id = ?", "ss", text,
                       json_get_string(record, "check_id"));
}

bool store_find_check(Store *store, const char *workspace_id, const char *tree,
                      const char *environment_id, json_t **ret, GError **error)
{
    g_auto(Query) query =
        query_start(store,
                    "SELECT record FROM checks WHERE number = (SELECT number FROM checks "
                    "WHERE workspace_id = ? AND NOT is_running "
                    "ORDER BY tree = ? AND environment_id IS ? DESC, number DESC)",
                    "sss", workspace_id, tree, environment_id);
    return next_json(&query, ret, error);
}

static json_t *all_json(Query *query, GError **error)
{
    g_autoptr(json_t) records = json_array();
    for (json_t *record; next_json(query, &record, error); json_array_append_new(records, record))
        if (!record)
            return g_steal_pointer(&records);
    return NULL;
}

json_t *store_running_checks(Store *store, const char *workspace_id, GError **error)
{
    g_auto(Query) query = query_start(
        store, "SELECT record FROM checks WHERE is_running AND (?1 IS NULL OR workspace_id = ?1)",
        "s", workspace_id);
    return all_json(&query, error);
}

json_t *store_questioned_checks(Store *store, const char *workspace_id, GError **error)
{
    g_auto(Query) query = query_start(store,
                                      "SELECT record FROM checks WHERE workspace_id = ? AND "
                                      "json_extract(record, '$.repair.state') = 'asked'",
                                      "s", workspace_id);
    return all_json(&query, error);
}

bool store_set_task(Store *store, const char *session_id, const Task *task, GError **error)
{
    return store_write(store, ORDINARY, error, "REPLACE INTO tasks VALUES (?, ?, ?, ?)", "ssii",
                       session_id, task->text, (gint64)task->asks, task->rounds);
}

Task store_task(Store *store, const char *session_id)
{
    g_auto(Query) query = query_start(
        store, "SELECT text, asks, rounds FROM tasks WHERE session_id = ?", "s", session_id);
    if (!query_next(&query))
        return (Task){.rounds = G_MAXINT64};
    return (Task){query_string(&query, 0), query_integer(&query, 1), query_integer(&query, 2)};
}

gint64 store_take_round(Store *store, const char *session_id, gint64 most)
{
    LOCKED(&store->lock);
    g_auto(Task) task = store_task(store, session_id);
    return task.rounds < most &&
                   store_write(store, DURABLE, NULL,
                               "UPDATE tasks SET rounds = rounds + 1 WHERE session_id = ?", "s",
                               session_id)
               ? task.rounds + 1
               : 0;
}

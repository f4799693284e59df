#include "store/workspaces.h"

#include "store/query.h"

#define SELECT_ROWS                                                                                \
    "SELECT w.id, name, w.team_id, person_id, project_id, w.created_at, state, provider, "         \
    "coalesce(folder, ''), subfolder, branch, head, checkout, base_tree, draft_tree, "             \
    "applied_tree, excludes, variables, choices, image_id, error_message, remote, base_branch, "   \
    "push_branch, pushed_commit, pushed_tree, conflicts, pool_key, upload, head_in_mirror, "       \
    "active_ms, disk_bytes "                                                                       \
    "FROM workspaces w JOIN projects p ON p.id = project_id "

#define AT(field) offsetof(WorkspaceRow, field)

/* In the order of SELECT_ROWS. */
static const size_t text_columns[] = {
    AT(id),
    AT(name),
    AT(team_id),
    AT(person_id),
    AT(project_id),
    AT(created_at),
    AT(state),
    AT(provider),
    AT(folder),
    AT(subfolder),
    AT(branch),
    AT(head),
    AT(checkout),
    AT(base_tree),
    AT(draft_tree),
    AT(applied_tree),
    AT(excludes),
    AT(variables),
    AT(choices),
    AT(image_id),
    AT(error_message),
    AT(remote),
    AT(base_branch),
    AT(push_branch),
    AT(pushed_commit),
    AT(pushed_tree),
    AT(conflicts),
    AT(pool_key),
    AT(upload),
};

void workspace_row_free(WorkspaceRow *row)
{
    for (size_t i = 0; row && i < G_N_ELEMENTS(text_columns); i++)
        g_free(G_STRUCT_MEMBER(char *, row, text_columns[i]));
    g_free(row);
}

static GPtrArray *read_rows(Query *query, GError **error)
{
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func((GDestroyNotify)workspace_row_free);
    while (query_next(query)) {
        WorkspaceRow *row = g_new0(WorkspaceRow, 1);
        for (size_t i = 0; i < G_N_ELEMENTS(text_columns); i++)
            G_STRUCT_MEMBER(char *, row, text_columns[i]) = query_string(query, (int)i);
        row->head_in_mirror = query_integer(query, G_N_ELEMENTS(text_columns));
        row->active_ms = query_integer(query, G_N_ELEMENTS(text_columns) + 1);
        row->disk_bytes = query_integer(query, G_N_ELEMENTS(text_columns) + 2);
        g_ptr_array_add(rows, row);
    }
    return query_end(query, error) ? g_steal_pointer(&rows) : NULL;
}

bool store_add_workspace(Store *store, const WorkspaceRow *row, GError **error)
{
    return store_write(
        store, ORDINARY, error,
        "INSERT INTO workspaces (id, name, team_id, person_id, project_id, created_at, state, "
        "provider, subfolder, branch, head, checkout, base_tree, draft_tree, applied_tree, "
        "excludes, variables, choices, image_id, remote, base_branch, push_branch, pushed_commit, "
        "pushed_tree, conflicts, pool_key, head_in_mirror) "
        "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        "ssssssssssssssssssssssssssi", row->id, row->name, row->team_id, row->person_id,
        row->project_id, row->created_at, row->state, row->provider, row->subfolder, row->branch,
        row->head, row->checkout, row->base_tree, row->draft_tree, row->applied_tree, row->excludes,
        row->variables, row->choices, row->image_id, row->remote, row->base_branch,
        row->push_branch, row->pushed_commit, row->pushed_tree, row->conflicts, row->pool_key,
        (gint64)row->head_in_mirror);
}

bool store_remove_workspace(Store *store, const char *id, GError **error)
{
    return store_write(store, DURABLE, error, "DELETE FROM workspaces WHERE id = ?", "s", id);
}

WorkspaceRow *store_workspace(Store *store, const char *id, GError **error)
{
    g_auto(Query) query = query_start(store, SELECT_ROWS "WHERE w.id = ?", "s", id);
    g_autoptr(GPtrArray) rows = read_rows(&query, error);
    if (rows && !rows->len)
        fail(error, ERROR_NOT_FOUND, "the workspace has been removed");
    return rows && rows->len ? g_ptr_array_steal_index(rows, 0) : NULL;
}

GPtrArray *store_match_workspaces(Store *store, const char *team_id, const char *text,
                                  GError **error)
{
    g_auto(Query) by_name =
        query_start(store, SELECT_ROWS "WHERE w.team_id = ? AND name = ?", "ss", team_id, text);
    g_autoptr(GPtrArray) named = read_rows(&by_name, error);
    if (!named || named->len || !*text)
        return g_steal_pointer(&named);
    g_auto(Query) by_id =
        query_start(store, SELECT_ROWS "WHERE +w.team_id = ?1 AND w.id >= ?2 AND w.id < ?2 || '~'",
                    "ss", team_id, text);
    return read_rows(&by_id, error);
}

GPtrArray *store_workspaces(Store *store, const char *team_id, GError **error)
{
    g_auto(Query) query =
        query_start(store, SELECT_ROWS "WHERE ?1 IS NULL OR w.team_id = ?1 ORDER BY w.created_at",
                    "s", team_id);
    return read_rows(&query, error);
}

json_t *store_count_workspaces(Store *store, GError **error)
{
    g_auto(Query) query =
        query_start(store, "SELECT state, count(*) AS count FROM workspaces GROUP BY state", "");
    return query_objects(&query, error);
}

gint64 store_count_team_workspaces(Store *store, const char *team_id, const char *except_person_id)
{
    g_auto(Query) query =
        query_start(store, "SELECT count(*) FROM workspaces WHERE team_id = ? AND person_id != ?",
                    "ss", team_id, except_person_id);
    return query_next(&query) ? query_integer(&query, 0) : 0;
}

bool store_set_state(Store *store, const char *id, const char *state, const char *error_message,
                     bool durable, GError **error)
{
    return store_write(
        store, durable ? DURABLE : ORDINARY, error,
        "UPDATE workspaces SET state = ?, error_message = ?, disk_bytes = 0 WHERE id = ?", "sss",
        state, error_message, id);
}

void store_add_active_time(Store *store, const char *id, gint64 ms)
{
    store_write(store, ORDINARY, NULL,
                "UPDATE workspaces SET active_ms = active_ms + ? WHERE id = ?", "is", ms, id);
}

void store_note_disk(Store *store, const char *id, gint64 bytes)
{
    store_write(
        store, ORDINARY, NULL,
        "UPDATE workspaces SET disk_bytes = ? WHERE id = ? AND state NOT IN ('starting', 'active')",
        "is", bytes, id);
}

bool store_set_draft(Store *store, const char *id, const char *tree, GError **error)
{
    return store_write(store, DURABLE, error, "UPDATE workspaces SET draft_tree = ? WHERE id = ?",
                       "ss", tree, id);
}

bool store_set_applied(Store *store, const char *id, const char *tree, GError **error)
{
    return store_write(store, DURABLE, error, "UPDATE workspaces SET applied_tree = ? WHERE id = ?",
                       "ss", tree, id);
}

bool store_set_choices(Store *store, const char *id, const char *choices, GError **error)
{
    return store_write(store, DURABLE, error, "UPDATE workspaces SET choices = ? WHERE id = ?",
                       "ss", choices, id);
}

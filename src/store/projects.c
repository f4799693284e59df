#include "store/projects.h"

#include "base/ids.h"
#include "store/query.h"

/* Both statements take the team and the key. */
static char *find_or_add(Store *store, const char *select, const char *insert, const char *team_id,
                         const char *key, GError **error)
{
    g_auto(Query) query = query_start(store, select, "ss", team_id, key);
    if (query_next(&query))
        return query_string(&query, 0);
    g_autofree char *id = id_new();
    g_autofree char *now = timestamp_now();
    if (!query_end(&query, error) ||
        !store_write(store, ORDINARY, error, insert, "ssss", team_id, key, id, now))
        return NULL;
    return g_steal_pointer(&id);
}

char *store_project(Store *store, const char *team_id, const char *folder, GError **error)
{
    return find_or_add(store, "SELECT id FROM projects WHERE team_id = ? AND folder = ?",
                       "INSERT INTO projects (team_id, folder, id, created_at) VALUES (?, ?, ?, ?)",
                       team_id, folder, error);
}

char *store_remote_project(Store *store, const char *team_id, const char *remote_key,
                           GError **error)
{
    return find_or_add(
        store, "SELECT id FROM projects WHERE team_id = ? AND remote_key = ?",
        "INSERT INTO projects (team_id, remote_key, id, created_at) VALUES (?, ?, ?, ?)", team_id,
        remote_key, error);
}

bool store_project_is_used(Store *store, const char *project_id)
{
    g_auto(Query) query =
        query_start(store,
                    "SELECT 1 FROM workspaces WHERE project_id = ?1 AND head != '' "
                    "UNION ALL SELECT 1 FROM catalog WHERE upload_id = ?1",
                    "s", project_id);
    return query_next(&query) || !query_end(&query, NULL);
}

json_t *store_workspaces_around(Store *store, const char *team_id, const char *path, GError **error)
{
    /* As blobs, since a path need not be UTF-8. */
    g_auto(Query) query = query_start(
        store,
        "SELECT id FROM workspaces WHERE project_id IN (SELECT id FROM projects WHERE team_id = ?1 "
        "AND folder != '' AND instr(CAST(?2 AS BLOB), CAST(folder AS BLOB)) = 1) "
        "ORDER BY created_at",
        "ss", team_id, path);
    return query_objects(&query, error);
}

bool store_find_pooled(Store *store, const char *team_id, const char *person_id,
                       const char *remote_key, const char *pool_key, char **ret_id, GError **error)
{
    g_auto(Query) query =
        query_start(store,
                    "SELECT w.id FROM workspaces w JOIN projects p ON p.id = project_id "
                    "WHERE p.team_id = ? AND person_id = ? AND remote_key = ? AND pool_key = ? "
                    "AND state NOT IN ('ended', 'dead')",
                    "ssss", team_id, person_id, remote_key, pool_key);
    *ret_id = query_next(&query) ? query_string(&query, 0) : NULL;
    return *ret_id || query_end(&query, error);
}

bool store_set_pushed(Store *store, const char *id, const char *commit, const char *tree,
                      GError **error)
{
    return store_write(store, DURABLE, error,
                       "UPDATE workspaces SET pushed_commit = ?, pushed_tree = ? WHERE id = ?",
                       "sss", commit, tree, id);
}

bool store_set_base(Store *store, const WorkspaceRow *row, GError **error)
{
    return store_write(store, DURABLE, error,
                       "UPDATE workspaces SET head = ?, head_in_mirror = ?, base_tree = ?, "
                       "draft_tree = ?, applied_tree = ?, pushed_commit = ?, pushed_tree = ?, "
                       "conflicts = ? WHERE id = ?",
                       "sisssssss", row->head, (gint64)row->head_in_mirror, row->base_tree,
                       row->draft_tree, row->applied_tree, row->pushed_commit, row->pushed_tree,
                       row->conflicts, row->id);
}

bool store_set_origin(Store *store, const WorkspaceRow *row, GError **error)
{
    return store_write(store, DURABLE, error,
                       "UPDATE workspaces SET branch = ?1, head = ?2, checkout = ?2, "
                       "head_in_mirror = ?3, base_tree = ?4, draft_tree = ?4, applied_tree = ?4, "
                       "base_branch = ?5, push_branch = ?6, pushed_commit = ?7, pushed_tree = ?8, "
                       "pool_key = ?9, choices = ?10 WHERE id = ?11",
                       "ssissssssss", row->branch, row->head, (gint64)row->head_in_mirror,
                       row->base_tree, row->base_branch, row->push_branch, row->pushed_commit,
                       row->pushed_tree, row->pool_key, row->choices, row->id);
}

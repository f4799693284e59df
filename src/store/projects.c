#include "store/projects.h"

#include "base/ids.h"
#include "store/query.h"

char *store_project(Store *store, const char *team_id, const char *folder, GError **error)
{
    g_auto(Query) query = query_start(
        store, "SELECT id FROM projects WHERE team_id = ? AND folder = ?", "ss", team_id, folder);
    if (query_next(&query))
        return query_string(&query, 0);
    g_autofree char *id = id_new();
    g_autofree char *now = timestamp_now();
    if (!query_end(&query, error) ||
        !store_write(store, ORDINARY, error,
                     "INSERT INTO projects (id, team_id, folder, created_at) VALUES (?, ?, ?, ?)",
                     "ssss", id, team_id, folder, now))
        return NULL;
    return g_steal_pointer(&id);
}

bool store_project_is_used(Store *store, const char *project_id)
{
    g_auto(Query) query =
        query_start(store, "SELECT 1 FROM workspaces WHERE project_id = ?", "s", project_id);
    return query_next(&query) || !query_end(&query, NULL);
}

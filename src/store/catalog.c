#include "store/catalog.h"

#include "store/query.h"

#define SELECT_ROWS                                                                                \
    "SELECT id AS project_id, name, remote, default_branch, created_at, updated_at, "              \
    "upload_id, upload_tree, settings AS workspace_settings FROM catalog WHERE team_id = ?1 "

static json_t *read_rows(Query *query, GError **error)
{
    return query_objects_with_json(query, "workspace_settings", error);
}

json_t *catalog_list(Store *store, const char *team_id, GError **error)
{
    g_auto(Query) query = query_start(store, SELECT_ROWS "ORDER BY created_at", "s", team_id);
    return read_rows(&query, error);
}

json_t *catalog_find(Store *store, const char *team_id, const char *text, GError **error)
{
    g_auto(Query) query = query_start(store, SELECT_ROWS "AND ?2 IN (id, name) ORDER BY id != ?2",
                                      "ss", team_id, text);
    g_autoptr(json_t) projects = read_rows(&query, error);
    if (projects && !json_array_size(projects))
        fail(error, ERROR_NOT_FOUND, "there is no project called \"%s\"", text);
    return json_incref(json_array_get(projects, 0));
}

static bool check_room(Store *store, const char *team_id, const json_t *project, GError **error)
{
    const char *name = json_get_string(project, "name");
    g_auto(Query) query = query_start(
        store, "SELECT count(*), total(name = ?) FROM catalog WHERE team_id = ? AND id != ?", "sss",
        name, team_id, json_get_string(project, "project_id"));
    if (!query_next(&query))
        return query_end(&query, error);
    if (query_integer(&query, 1))
        return fail(error, ERROR_CONFLICT, "there is already a project called \"%s\"", name);
    return query_integer(&query, 0) < CATALOG_MAX ||
           fail(error, ERROR_CONFLICT, "a team can have %d projects. Remove one", CATALOG_MAX);
}

bool catalog_save(Store *store, const char *team_id, const json_t *project, GError **error)
{
    g_autofree char *settings = json_to_line(json_object_get(project, "workspace_settings"));
    LOCKED(&store->lock);
    return check_room(store, team_id, project, error) &&
           store_write(
               store, DURABLE, error, "REPLACE INTO catalog VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
               "ssssssssss", json_get_string(project, "project_id"), team_id,
               json_get_string(project, "name"), json_get_string(project, "remote"),
               json_get_string(project, "default_branch"), settings,
               json_get_string(project, "created_at"), json_get_string(project, "updated_at"),
               json_get_string(project, "upload_id"), json_get_string(project, "upload_tree"));
}

static bool check_unused(Store *store, const json_t *project, GError **error)
{
    g_auto(Query) query = query_start(
        store,
        "SELECT name FROM workspaces WHERE json_extract(choices, '$." CHOICE_PROJECT "') = ?", "s",
        json_get_string(project, "project_id"));
    g_autofree char *name = query_next(&query) ? query_string(&query, 0) : NULL;
    return name ? fail(error, ERROR_CONFLICT, "the project still has the workspace %s. Remove that",
                       name)
                : query_end(&query, error);
}

bool catalog_remove(Store *store, const json_t *project, GError **error)
{
    LOCKED(&store->lock);
    return check_unused(store, project, error) &&
           store_write(store, DURABLE, error, "DELETE FROM catalog WHERE id = ?", "s",
                       json_get_string(project, "project_id"));
}

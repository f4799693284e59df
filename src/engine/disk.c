#include "engine/disk.h"

#include "engine/images.h"
#include "engine/layers.h"
#include "engine/spare.h"
#include "repo/collect.h"
#include "store/projects.h"

guint64 disk_of_workspace(Engine *engine, const WorkspaceRow *row)
{
    if (row->disk_bytes)
        return (guint64)row->disk_bytes;
    g_autofree char *folder = g_build_filename(engine->sandboxes, row->id, NULL);
    guint64 bytes = folder_size(folder);
    store_note_disk(engine->store, row->id, (gint64)bytes);
    return bytes;
}

static GHashTable *commits_in_use(const GPtrArray *rows, const char *project_id)
{
    GHashTable *commits = string_set_new();
    for (guint i = 0; i < rows->len; i++) {
        const WorkspaceRow *row = rows->pdata[i];
        const char *const own[] = {row->head, row->checkout, row->pushed_commit};
        for (size_t j = 0; g_str_equal(row->project_id, project_id) && j < G_N_ELEMENTS(own); j++)
            if (own[j] && *own[j])
                g_hash_table_add(commits, g_strdup(own[j]));
    }
    return commits;
}

/* `name` is PROJECT_ID.FORMAT. */
static bool collect_project(Engine *engine, const char *name, const Wait *wait, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(name, ".", 2);
    if (!parts[1] || !g_uuid_string_is_valid(parts[0]))
        return true;
    g_autoptr(Repo) repo =
        repo_open(engine->repos, parts[0], parts[1], NULL, engine->scratch, error);
    if (!repo)
        return false;
    /* Before the rows are read, so that none can be on its way when it matters. */
    repo_claim(repo);
    if (!store_project_is_used(engine->store, parts[0])) {
        origin_discard_unused(engine, repo, parts[0]);
        return true;
    }
    layers_sweep(engine, repo, false);
    g_autoptr(GPtrArray) rows = store_workspaces(engine->store, NULL, error);
    g_autoptr(GHashTable) commits = rows ? commits_in_use(rows, parts[0]) : NULL;
    return commits && repo_collect(repo, commits, wait, error);
}

json_t *disk_collect(Engine *engine, const Wait *wait, GError **error)
{
    static pthread_mutex_t collecting = PTHREAD_MUTEX_INITIALIZER;
    LOCKED(&collecting);
    guint64 before = folder_size(engine->state);
    workers_wait(&engine->removals);
    spare_dismiss(engine);
    images_sweep(engine);
    g_autoptr(GDir) dir = g_dir_open(engine->repos, 0, NULL);
    for (const char *name; dir && (name = g_dir_read_name(dir));)
        if (!collect_project(engine, name, wait, error))
            return NULL;
    if (!store_compact(engine->store, error))
        return NULL;
    guint64 after = folder_size(engine->state);
    return json_pack("{sI sI}", "freed_bytes", (json_int_t)(before - MIN(before, after)),
                     "used_bytes", (json_int_t)after);
}

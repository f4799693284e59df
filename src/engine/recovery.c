#include "engine/recovery.h"

#include "base/files.h"
#include "base/string_sets.h"
#include "engine/states.h"
#include "store/events.h"
#include "store/images.h"
#include "store/sessions.h"

#define CUT_TURN                                                                                   \
    "the engine stopped during this turn. Its files are still there, and the next message goes "   \
    "on from them"

/* Writes that fail here are tried again at the next start. A full disk must not keep the engine
 * from starting, since `rm` is how to make room. */
static bool end_cut_turns(Engine *engine, GError **error)
{
    g_autoptr(GPtrArray) sessions = store_running_sessions(engine->store, error);
    for (guint i = 0; sessions && i < sessions->len; i++) {
        const SessionRow *session = sessions->pdata[i];
        events_append(engine->store, session->workspace_id, EVENT_ERROR, session->id,
                      json_pack("{ss}", "error_message", CUT_TURN), NULL);
        events_append(
            engine->store, session->workspace_id, EVENT_TURN_ENDED, session->id,
            json_pack("{ss s{sb}}", "error_message", CUT_TURN, "metadata", "is_error", true), NULL);
        store_end_turn(engine->store, session, session->running_turn, &(TurnTrees){0}, NULL);
    }
    return sessions != NULL;
}

/* Returns the ids of the workspaces that remain. */
static GHashTable *settle_workspaces(Engine *engine, GError **error)
{
    g_autoptr(GPtrArray) rows = store_workspaces(engine->store, NULL, error);
    GHashTable *ids = rows ? string_set_new() : NULL;
    for (guint i = 0; rows && i < rows->len; i++) {
        const WorkspaceRow *row = rows->pdata[i];
        bool is_starting = g_str_equal(row->state, STATE_STARTING);
        /* Unless it was being retried, nobody was ever told that this one exists. */
        if (is_starting && !row->error_message &&
            store_remove_workspace(engine->store, row->id, NULL))
            continue;
        if (is_starting || g_str_equal(row->state, STATE_ACTIVE) ||
            g_str_equal(row->state, STATE_DYING)) {
            g_autoptr(Workspace) workspace = workspace_get(engine, row->id);
            LOCKED(&workspace->lock);
            state_move(workspace, is_starting ? STATE_ERROR : STATE_PAUSED, row->error_message,
                       NULL);
        }
        g_hash_table_add(ids, g_strdup(row->id));
    }
    return ids;
}

static void remove_folders(void *data)
{
    g_autoptr(GPtrArray) folders = data;
    for (guint i = 0; i < folders->len; i++)
        folder_remove(folders->pdata[i], NULL);
}

static void find_orphans(const char *parent, GHashTable *known, GPtrArray *orphans)
{
    g_autoptr(GDir) dir = g_dir_open(parent, 0, NULL);
    for (const char *name; dir && (name = g_dir_read_name(dir));)
        if (!known || (g_uuid_string_is_valid(name) && !g_hash_table_contains(known, name)))
            g_ptr_array_add(orphans, g_build_filename(parent, name, NULL));
}

bool recovery_run(Engine *engine, GError **error)
{
    g_autoptr(GHashTable) known =
        end_cut_turns(engine, error) ? settle_workspaces(engine, error) : NULL;
    if (!known)
        return false;
    g_autoptr(json_t) images = store_images(engine->store, NULL, error);
    if (!images)
        return false;
    for (size_t i = 0; i < json_array_size(images); i++)
        g_hash_table_add(known, g_strdup(json_get_string(json_array_get(images, i), "image_id")));
    GPtrArray *orphans = string_list_new();
    find_orphans(engine->images, known, orphans);
    find_orphans(engine->sandboxes, known, orphans);
    find_orphans(engine->scratch, NULL, orphans);
    workers_start(&engine->removals, remove_folders, orphans);
    return true;
}

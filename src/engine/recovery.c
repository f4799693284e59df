#include "engine/recovery.h"

#include <unistd.h>

#include "base/boot.h"
#include "base/files.h"
#include "base/string_sets.h"
#include "engine/check.h"
#include "engine/command.h"
#include "engine/lifecycle.h"
#include "engine/states.h"
#include "repo/intent.h"
#include "repo/litter.h"
#include "store/checks.h"
#include "store/events.h"
#include "store/images.h"
#include "store/sessions.h"

/* It is there while an engine runs, and so after one was killed. */
#define RUNNING_FILE "engine.running"

#define CUT_TURN                                                                                   \
    "the engine stopped during this turn. Its files are still there, and the next message goes "   \
    "on from them"

static void end_cut_turn(Store *store, const SessionRow *session)
{
    g_autoptr(GPtrArray) turns = store_turns(store, session->workspace_id, NULL);
    json_int_t number = 0;
    for (guint i = 0; turns && i < turns->len; i++)
        if (((TurnRow *)turns->pdata[i])->id == session->running_turn)
            number = i + 1;
    g_autoptr(json_t) ending = json_pack("{ss s{sb sb sI}}", "error_message", CUT_TURN, "metadata",
                                         "is_error", true, "stopped", false, "turn_number", number);
    store_end_turn(store, session, session->running_turn, &(TurnTrees){0}, ending, NULL);
}

/* They cannot be sent now, because their callers' keys went with the engine. */
static void drop_queued(Engine *engine, const SessionRow *session)
{
    g_autoptr(Workspace) workspace = workspace_get(engine, session->workspace_id);
    json_t *text = json_sprintf("%ld queued message%s not sent, because the engine stopped.",
                                session->queued, session->queued == 1 ? " was" : "s were");
    workspace_log(workspace, "notice", json_pack("{so sb}", "text", text, "unsent", true));
    store_count_queued(engine->store, session->id, -session->queued);
}

/* Writes that fail here are tried again at the next start. A full disk must not keep the engine
 * from starting, since `rm` is how to make room. */
static bool end_cut_turns(Engine *engine, GError **error)
{
    g_autoptr(GPtrArray) sessions = store_running_sessions(engine->store, error);
    for (guint i = 0; sessions && i < sessions->len; i++) {
        const SessionRow *session = sessions->pdata[i];
        if (session->running_turn)
            end_cut_turn(engine->store, session);
        if (session->queued)
            drop_queued(engine, session);
    }
    return sessions != NULL;
}

static bool end_cut_checks(Engine *engine, GError **error)
{
    g_autoptr(json_t) records = store_running_checks(engine->store, NULL, error);
    for (size_t i = 0; i < json_array_size(records); i++)
        check_abandon(engine, json_array_get(records, i));
    return records != NULL;
}

static void end_cut_errands(Store *store)
{
    g_autoptr(GPtrArray) ids = store_open_errands(store);
    g_autoptr(json_t) ending =
        json_pack("{ss s{sb sb}}", "error_message", "the engine stopped meanwhile", "metadata",
                  "is_error", true, "stopped", false);
    for (guint i = 0; i < ids->len; i++)
        if (store_log_ending(store, &(SessionRow){ids->pdata[i], ids->pdata[i]}, ending, NULL))
            store_note_errand(store, ids->pdata[i], false);
}

/* Or a client would show them as running for ever. */
static void end_cut_commands(Store *store, const char *workspace_id)
{
    g_autoptr(json_t) commands = events_open_commands(store, workspace_id, NULL);
    for (size_t i = 0; i < json_array_size(commands); i++) {
        const json_t *command = json_array_get(commands, i);
        CommandEntry entry = {store, workspace_id, json_get_string(command, "role"),
                              g_strdup(json_get_string(command, "command_id")), now_ms()};
        command_log_end(&entry, &(Outcome){0}, false);
    }
}

static bool discard(Engine *engine, const char *id)
{
    g_autoptr(Workspace) workspace = workspace_get(engine, id);
    return lifecycle_discard_unborn(workspace);
}

/* Returns the ids of the workspaces that remain. */
static GHashTable *settle_workspaces(Engine *engine, bool was_killed, GError **error)
{
    g_autoptr(GPtrArray) rows = store_workspaces(engine->store, NULL, error);
    GHashTable *ids = rows ? string_set_new() : NULL;
    for (guint i = 0; rows && i < rows->len; i++) {
        const WorkspaceRow *row = rows->pdata[i];
        bool is_starting = g_str_equal(row->state, STATE_STARTING);
        /* Unless it was being retried, nobody was ever told that this one exists. */
        if (is_starting && discard(engine, row->id))
            continue;
        bool was_running = is_starting || g_str_equal(row->state, STATE_ACTIVE) ||
                           g_str_equal(row->state, STATE_DYING);
        /* Any other may have had a check, a preview or a frozen shell. */
        if (was_running || was_killed)
            end_cut_commands(engine->store, row->id);
        if (was_running) {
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

/* Returns whether the last engine ended in good order, which spares this one a walk through every
 * repository and every log. */
static bool note_running(const Engine *engine)
{
    g_autofree char *path = g_build_filename(engine->state, RUNNING_FILE, NULL);
    return mknod(path, S_IFREG | 0600, 0) == 0;
}

void recovery_waive(const Engine *engine)
{
    g_autofree char *path = g_build_filename(engine->state, RUNNING_FILE, NULL);
    if (!litter_is_suspected(NULL))
        unlink(path);
}

bool recovery_run(Engine *engine, GError **error)
{
    /* Now, because a later failure to read it would make every seal look broken. */
    if (!boot_id())
        return fail_errno(error, "cannot read " BOOT_ID_FILE);
    intents_recover(engine->state);
    bool was_killed = !note_running(engine);
    /* Any git that has outlived its engine has been told to end, and is not waited for. */
    if (was_killed)
        litter_clear_all(engine->repos);
    g_autoptr(GHashTable) known = end_cut_checks(engine, error) && end_cut_turns(engine, error)
                                      ? settle_workspaces(engine, was_killed, error)
                                      : NULL;
    if (!known)
        return false;
    end_cut_errands(engine->store);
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

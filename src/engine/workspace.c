#include "engine/workspace.h"

#include <string.h>

#include "engine/origin.h"
#include "store/events.h"

Workspace *workspace_get(Engine *engine, const char *id)
{
    LOCKED(&engine->lock);
    Workspace *workspace = g_hash_table_lookup(engine->workspaces, id);
    if (!workspace) {
        workspace = g_atomic_rc_box_new0(Workspace);
        workspace->engine = engine;
        workspace->id = g_strdup(id);
        workspace->folder = g_build_filename(engine->sandboxes, id, NULL);
        workspace->turns = g_ptr_array_new();
        g_hash_table_insert(engine->workspaces, workspace->id, workspace);
    }
    return workspace_ref(workspace);
}

Workspace *workspace_ref(Workspace *workspace)
{
    return g_atomic_rc_box_acquire(workspace);
}

static void workspace_clear(void *data)
{
    Workspace *workspace = data;
    g_free(workspace->id);
    g_free(workspace->folder);
    g_free(workspace->git_token);
    g_ptr_array_unref(workspace->turns);
}

void workspace_unref(Workspace *workspace)
{
    if (workspace)
        g_atomic_rc_box_release_full(workspace, workspace_clear);
}

bool workspace_announce_state(Engine *engine, const WorkspaceRow *row, const char *state,
                              bool durable, GError **error)
{
    json_t *message =
        json_pack("{s{ss ss}}", "metadata", "runtime_state", state, "workspace_name", row->name);
    return events_append(engine->store, row->id, EVENT_RUNTIME_STATE, row->id, message, error) &&
           store_set_state(engine->store, row->id, state, durable, error);
}

void workspace_log(const Workspace *workspace, const char *kind, json_t *details)
{
    events_append(workspace->engine->store, workspace->id, EVENT_STATUS, workspace->id,
                  event_status_message(kind, details), NULL);
}

static Box *swap_box(Workspace *workspace, Box *box)
{
    LOCKED(&workspace->engine->lock);
    Box *old = workspace->box;
    workspace->box = box;
    flag_raise(workspace->engine->changed);
    return old;
}

Box *workspace_take_box(Workspace *workspace)
{
    Box *box = swap_box(workspace, NULL);
    if (box)
        sandbox_kill(box->sandbox);
    return box;
}

static void notice(const Workspace *workspace, const char *text)
{
    workspace_log(workspace, "notice", json_pack("{ss}", "text", text));
}

static bool start_box(Workspace *workspace, const Caller *caller, GError **error)
{
    Engine *engine = workspace->engine;
    box_unref(workspace_take_box(workspace));
    g_autoptr(WorkspaceRow) row = store_workspace(engine->store, workspace->id, error);
    g_autoptr(Repo) repo = row ? origin_open_repo(engine, row, error) : NULL;
    Box *box = repo ? box_start(engine, caller, row, repo, workspace->folder, NULL, error) : NULL;
    if (!box)
        return false;
    swap_box(workspace, box);

    /* Becoming active for the first time is what acknowledges a new workspace. */
    if (g_str_equal(row->state, STATE_STARTING))
        return workspace_announce_state(engine, row, STATE_ACTIVE, true, error);
    workspace_announce_state(engine, row, STATE_ACTIVE, false, NULL);
    if (box->was_filled)
        notice(workspace, "The sandbox's files were made again from the draft, because the machine "
                          "went down before they were saved. Files that were not kept are gone.");
    return true;
}

/* The sandbox cannot be given more tools, and starting it again would end what runs in it. */
static bool check_program(const Box *box, const Caller *caller, const char *program, GError **error)
{
    g_autofree char *then = strchr(program, '/') ? NULL : program_find(program, box->search_path);
    g_autofree char *now =
        strchr(program, '/') ? NULL : program_find(program, caller_search_path(caller));
    return then || !now ||
           fail(error, ERROR_CONFLICT,
                "%s is on your PATH, but was not when this workspace's sandbox started. "
                "`paddock engine stop` ends every sandbox and keeps their files; then try again",
                program);
}

/* Returns whether anybody else was using the workspace. */
static bool count_lease(Workspace *workspace, int change)
{
    LOCKED(&workspace->engine->lock);
    workspace->idle_since = now_ms();
    workspace->leases += (guint)change;
    return workspace->leases > 1;
}

bool workspace_is_leased(Workspace *workspace)
{
    LOCKED(&workspace->engine->lock);
    return workspace->leases > 0;
}

static bool has_turns(Workspace *workspace)
{
    LOCKED(&workspace->engine->lock);
    return workspace->turns->len > 0;
}

Lease *workspace_lease(Workspace *workspace, const Caller *caller, const char *program,
                       GError **error)
{
    LOCKED(&workspace->lock);
    g_autoptr(Lease) lease = g_new0(Lease, 1);
    lease->workspace = workspace_ref(workspace);
    bool is_shared = count_lease(workspace, 1);
    const Box *box = workspace->box;
    bool is_running = box && sandbox_is_alive(box->sandbox);
    if (is_running && program && g_strcmp0(box->search_path, caller_search_path(caller)) != 0) {
        is_running = is_shared || box->was_used;
        if (is_running && !check_program(box, caller, program, error))
            return NULL;
    }
    if (!is_running && !start_box(workspace, caller, error))
        return NULL;
    lease->box = box_ref(workspace->box);
    lease->box->was_used |= program != NULL;
    /* A running turn keeps the key of whoever began it. */
    if (!has_turns(workspace))
        box_take_key(lease->box, caller);
    return g_steal_pointer(&lease);
}

void lease_free(Lease *lease)
{
    if (!lease)
        return;
    box_unref(lease->box);
    count_lease(lease->workspace, -1);
    flag_raise(lease->workspace->engine->changed);
    workspace_unref(lease->workspace);
    g_free(lease);
}

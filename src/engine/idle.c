#include "engine/idle.h"

#include "engine/workspace.h"

static void release(void *data)
{
    g_autoptr(Workspace) workspace = data;
    Engine *engine = workspace->engine;
    LOCKED(&workspace->lock);
    Box *box = workspace_is_leased(workspace) ? NULL : workspace_take_box(workspace);
    g_autoptr(WorkspaceRow) row = box ? store_workspace(engine->store, workspace->id, NULL) : NULL;
    box_unref(box);
    if (row) {
        /* If this fails the old seal stands, and the files last until the next boot. */
        folder_seal(workspace->folder, true, NULL);
        workspace_announce_state(engine, row, STATE_PAUSED, false, NULL);
    }
    LOCKED(&engine->lock);
    workspace->is_releasing = false;
    flag_raise(engine->changed);
}

/* Releases what has been idle until `now`. */
static IdleReport survey(Engine *engine, gint64 now)
{
    IdleReport report = {0, NO_DEADLINE};
    LOCKED(&engine->lock);
    GHashTableIter each;
    g_hash_table_iter_init(&each, engine->workspaces);
    for (void *value; g_hash_table_iter_next(&each, NULL, &value);) {
        Workspace *workspace = value;
        const Box *box = workspace->box;
        report.sandboxes += box || workspace->is_releasing;
        if (!box || workspace->leases || workspace->is_releasing)
            continue;
        gint64 due = sandbox_is_alive(box->sandbox) ? workspace->idle_since + box->release_ms : 0;
        if (due <= now) {
            workspace->is_releasing = true;
            workers_start(&engine->background, release, workspace_ref(workspace));
        } else {
            report.next_due = MIN(report.next_due, due);
        }
    }
    return report;
}

IdleReport idle_tend(Engine *engine)
{
    return survey(engine, now_ms());
}

void idle_release_all(Engine *engine)
{
    /* A release that is under way may have found its workspace still in use. */
    while (survey(engine, NO_DEADLINE).sandboxes) {
        io_wait(engine->changed, POLLIN, &wait_forever);
        flag_lower(engine->changed);
    }
}

guint idle_count_sandboxes(Engine *engine)
{
    return survey(engine, -1).sandboxes;
}

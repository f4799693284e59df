#include "engine/lifecycle.h"

#include "engine/marks.h"
#include "engine/turn.h"
#include "store/events.h"

bool lifecycle_has_pending_draft(const WorkspaceRow *row)
{
    return !g_str_equal(row->draft_tree, row->base_tree) &&
           !g_str_equal(row->draft_tree, row->applied_tree);
}

static bool check_safe(Workspace *workspace, const WorkspaceRow *row, GError **error)
{
    if (turns_running(workspace, NULL))
        return fail(error, ERROR_CONFLICT,
                    "an agent is working in %1$s. Stop it with `paddock stop %1$s`, or discard "
                    "its work with `paddock rm %1$s --force`",
                    row->name);
    if (workspace_is_leased(workspace))
        return fail(
            error, ERROR_CONFLICT,
            "a command is running in %1$s. Wait for it, or end it with `paddock rm %1$s --force`",
            row->name);
    if (marks_are_abandoned(workspace))
        return fail(error, ERROR_CONFLICT,
                    "%1$s holds work from a turn that was cut short. Add it to the draft with "
                    "`paddock keep %1$s`, "
                    "or discard it with `paddock rm %1$s --force`",
                    row->name);
    if (lifecycle_has_pending_draft(row))
        return fail(
            error, ERROR_CONFLICT,
            "%1$s has a draft that was not applied. Bring it home with `paddock apply %1$s`, "
            "or discard it with `paddock rm %1$s --force`",
            row->name);
    return true;
}

/* Deleting a row takes room too, so on a full disk the files go first. */
static bool remove_row(Workspace *workspace, GError **error)
{
    Store *store = workspace->engine->store;
    g_autoptr(GError) cause = NULL;
    if (store_remove_workspace(store, workspace->id, &cause))
        return true;
    if (!error_is(cause, ERROR_NO_SPACE))
        return fail_with(error, &cause);
    box_unref(workspace_take_box(workspace));
    return folder_remove(workspace->folder, error) &&
           store_remove_workspace(store, workspace->id, error);
}

typedef struct {
    Engine *engine;
    Box *box;
    Scratch *trash;
    Repo *repo;
} Remains;

static void clear_away(void *data)
{
    g_autofree Remains *remains = data;
    if (remains->box)
        remains->box->trash = g_steal_pointer(&remains->trash);
    box_unref(remains->box);
    scratch_free(remains->trash);
    if (remains->repo)
        checkout_sweep(remains->repo);
    repo_free(remains->repo);
    images_sweep(remains->engine);
}

bool lifecycle_remove(Workspace *workspace, Removal removal, GError **error)
{
    Engine *engine = workspace->engine;
    if (removal == REMOVE_BY_FORCE)
        turns_stop(workspace, &wait_forever);
    LOCKED(&workspace->lock);
    g_autoptr(WorkspaceRow) row = store_workspace(engine->store, workspace->id, error);
    if (!row || (removal != REMOVE_BY_FORCE && !check_safe(workspace, row, error)) ||
        !remove_row(workspace, error))
        return false;

    Remains *remains = g_new0(Remains, 1);
    remains->engine = engine;
    remains->box = workspace_take_box(workspace);
    scratch_take(&remains->trash, engine->scratch, workspace->folder);
    g_autoptr(Repo) repo = origin_open_repo(engine, row, NULL);
    if (repo)
        repo_unpin_all(repo, row->id);
    if (removal == REMOVE_WITHOUT_TRACE || g_str_equal(row->state, STATE_STARTING)) {
        clear_away(remains);
        if (repo)
            origin_discard_unused(engine, repo, row->project_id);
    } else {
        remains->repo = g_steal_pointer(&repo);
        workers_start(&engine->background, clear_away, remains);
    }
    events_wake(engine->store, workspace->id);
    LOCKED(&engine->lock);
    g_hash_table_remove(engine->workspaces, workspace->id);
    return true;
}

bool lifecycle_discard_unborn(Workspace *workspace)
{
    g_autoptr(WorkspaceRow) row = store_workspace(workspace->engine->store, workspace->id, NULL);
    return !(row && row->error_message) && lifecycle_remove(workspace, REMOVE_BY_FORCE, NULL);
}

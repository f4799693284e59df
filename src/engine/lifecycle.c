#include "engine/lifecycle.h"

#include "engine/choices.h"
#include "engine/feed.h"
#include "engine/marks.h"
#include "engine/pause.h"
#include "engine/preview.h"
#include "engine/provision.h"
#include "engine/push.h"
#include "engine/queue.h"
#include "engine/shell.h"
#include "engine/states.h"
#include "engine/ultimatum.h"
#include "store/events.h"

#define FORCE_GRACE_MS 5000

bool lifecycle_has_pending_draft(const WorkspaceRow *row)
{
    return !g_str_equal(row->draft_tree, row->base_tree) &&
           !g_str_equal(row->draft_tree, row->applied_tree) &&
           g_strcmp0(row->draft_tree, row->pushed_tree) != 0;
}

static bool check_quiet(Workspace *workspace, const WorkspaceRow *row, GError **error)
{
    if (turns_running(workspace, NULL))
        return fail(
            error, ERROR_CONFLICT,
            "an agent or a check is at work in %1$s. Stop it with `paddock stop %1$s`, or discard "
            "its work with `paddock rm %1$s --force`",
            row->name);
    if (workspace_is_leased(workspace) || feeds_have_command(workspace))
        return fail(
            error, ERROR_CONFLICT,
            "a command is running in %1$s. Wait for it, or end it with `paddock rm %1$s --force`",
            row->name);
    if (marks_are_abandoned(workspace))
        return fail(error, ERROR_CONFLICT,
                    "%1$s holds work from a turn that was cut short. Add it to the draft with "
                    "`paddock keep %1$s`, or discard it with `paddock rm %1$s --force`",
                    row->name);
    return true;
}

static bool check_safe(Workspace *workspace, const WorkspaceRow *row, Removal removal,
                       GError **error)
{
    if (removal == REMOVE_UNLESS_KEPT)
        return (!lifecycle_has_pending_draft(row) && !marks_are_abandoned(workspace)) ||
               fail(error, ERROR_CONFLICT, "%s holds work that is nowhere else", row->name);
    return check_quiet(workspace, row, error) &&
           (!lifecycle_has_pending_draft(row) ||
            fail(error, ERROR_CONFLICT,
                 "%1$s has a draft that was neither applied nor pushed. Save it with `paddock %2$s "
                 "%1$s`, or discard it with `paddock rm %1$s --force`",
                 row->name,
                 *row->folder || row->upload ? "apply"
                 : row->remote               ? "push"
                                             : "diff"));
}

static bool pushes_on_exit(const WorkspaceRow *row)
{
    g_autoptr(json_t) choices = choices_of(row);
    return json_get_flag(choices, "push_on_exit") && state_may_follow(row->state, STATE_DYING) &&
           !g_str_equal(row->draft_tree, row->base_tree) &&
           g_strcmp0(row->draft_tree, row->pushed_tree) != 0;
}

/* Once it is dying, nothing can start a sandbox, and so the draft that is pushed is its last. */
static bool begin_dying(Workspace *workspace, bool must_be_quiet, bool *ret_is_dying,
                        GError **error)
{
    LOCKED(&workspace->lock);
    g_autoptr(WorkspaceRow) row = store_workspace(workspace->engine->store, workspace->id, error);
    if (!row || (must_be_quiet && !check_quiet(workspace, row, error)))
        return false;
    *ret_is_dying = pushes_on_exit(row);
    if (*ret_is_dying)
        pause_release(workspace);
    return !*ret_is_dying || state_move(workspace, STATE_DYING, NULL, error);
}

bool lifecycle_push_on_exit(Workspace *workspace, const Caller *caller, bool is_for_good,
                            json_t **ret_push, GError **error)
{
    bool is_dying;
    if (!begin_dying(workspace, !is_for_good, &is_dying, error))
        return false;
    if (!is_dying)
        return true;
    *ret_push = draft_push(workspace, caller, &(PushRequest){0}, error);
    LOCKED(&workspace->lock);
    if (*ret_push)
        return state_move(workspace, STATE_ENDED, NULL, error);
    state_move(workspace, is_for_good ? STATE_DEAD : STATE_PAUSED, NULL, NULL);
    return fail_prefix(error, "the draft is kept, because it could not be pushed");
}

bool lifecycle_stop(Workspace *workspace, const Caller *caller, json_t **ret_push, GError **error)
{
    ULTIMATUM(ultimatum_for(workspace));
    workspace_doom(workspace, true);
    provision_end(workspace);
    turns_stop(workspace, NULL, &wait_forever);
    previews_end(workspace->engine, workspace->id, NULL, "workspace");
    if (!lifecycle_push_on_exit(workspace, caller, true, ret_push, error))
        return false;
    LOCKED(&workspace->lock);
    g_autoptr(WorkspaceRow) row = store_workspace(workspace->engine->store, workspace->id, error);
    pause_release(workspace);
    return row &&
           (g_str_equal(row->state, STATE_ENDED) || state_move(workspace, STATE_DEAD, NULL, error));
}

/* A keep may be under way, with the workspace's lock held. */
static void end_all_work(Workspace *workspace)
{
    workspace_doom(workspace, true);
    provision_end(workspace);
    turns_stop(workspace, NULL, &(Wait){now_ms() + FORCE_GRACE_MS, -1});
    pthread_mutex_lock(&workspace->engine->lock);
    g_autoptr(Box) box = workspace->box ? box_ref(workspace->box) : NULL;
    pthread_mutex_unlock(&workspace->engine->lock);
    if (box)
        sandbox_kill(box->sandbox);
    turns_stop(workspace, NULL, &wait_forever);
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
    if (remains->repo) {
        checkout_sweep(remains->repo);
        layers_sweep(remains->engine, remains->repo, true);
    }
    repo_free(remains->repo);
    images_sweep(remains->engine);
}

static bool forget(const Workspace *workspace)
{
    purse_forget(workspace->engine->bank, workspace->id);
    LOCKED(&workspace->engine->lock);
    g_hash_table_remove(workspace->engine->workspaces, workspace->id);
    return true;
}

bool lifecycle_remove(Workspace *workspace, Removal removal, GError **error)
{
    Engine *engine = workspace->engine;
    if (removal == REMOVE_BY_FORCE)
        end_all_work(workspace);
    LOCKED(&workspace->lock);
    g_autoptr(GError) cause = NULL;
    g_autoptr(WorkspaceRow) row = store_workspace(engine->store, workspace->id, &cause);
    /* Whoever was making it removes it too, once its start has been ended. */
    if (!row)
        return removal == REMOVE_BY_FORCE && error_is(cause, ERROR_NOT_FOUND)
                   ? forget(workspace)
                   : fail_with(error, &cause);
    if ((removal != REMOVE_BY_FORCE && !check_safe(workspace, row, removal, error)) ||
        !remove_row(workspace, error)) {
        /* The others did not doom it, though somebody who is stopping it may have. */
        if (removal == REMOVE_BY_FORCE || removal == REMOVE_UNLESS_KEPT)
            workspace_doom(workspace, false);
        return false;
    }

    workspace_doom(workspace, true);
    previews_end(engine, workspace->id, NULL, "workspace");
    shells_close(engine, workspace->id, NULL);
    feeds_close(engine, workspace->id, NULL, NULL);
    Remains *remains = g_new0(Remains, 1);
    remains->engine = engine;
    remains->box = workspace_take_box(workspace);
    scratch_take(&remains->trash, engine->scratch, workspace->folder);
    g_autoptr(Repo) repo = origin_open_repo(engine, row, NULL);
    if (repo)
        repo_unpin_all(repo, row->id);
    if (!origin_is_fetched(row))
        provision_discard_fetch(engine, row);
    if (removal == REMOVE_WITHOUT_TRACE || g_str_equal(row->state, STATE_STARTING)) {
        clear_away(remains);
        if (repo)
            origin_discard_unused(engine, repo, row->project_id);
    } else {
        remains->repo = g_steal_pointer(&repo);
        workers_start(&engine->removals, clear_away, remains);
    }
    events_wake(engine->store, workspace->id);
    return forget(workspace);
}

bool lifecycle_discard_unborn(Workspace *workspace)
{
    g_autoptr(WorkspaceRow) row = store_workspace(workspace->engine->store, workspace->id, NULL);
    return !(row && row->error_message) && lifecycle_remove(workspace, REMOVE_BY_FORCE, NULL);
}

#include "engine/pause.h"

#include "engine/amend.h"
#include "engine/approval.h"
#include "engine/choices.h"
#include "engine/remote_files.h"
#include "engine/states.h"
#include "sandbox/limits.h"

static void save_files(const Workspace *workspace)
{
    g_autoptr(GError) cause = NULL;
    if (!box_save(workspace->box, workspace->folder, &wait_forever, &cause))
        workspace_notice(workspace,
                         "The sandbox's files could not be saved, so those that were not kept will "
                         "last only as long as its machine: %s.",
                         cause->message);
}

static void let_go(Workspace *workspace)
{
    Box *box = workspace_take_box(workspace);
    if (!box)
        return;
    /* A remote machine is removed only once the copy of its files is safe. */
    if (sandbox_is_remote(box->sandbox))
        folder_seal(workspace->folder, true, NULL);
    box_unref(box);
    folder_seal(workspace->folder, true, NULL);
    state_move(workspace, STATE_PAUSED, NULL, NULL);
}

void pause_freeze(Workspace *workspace)
{
    Box *box = workspace->box;
    if (!box || workspace->frozen_since)
        return;
    bool is_still = sandbox_freeze(box->sandbox);
    if (sandbox_is_alive(box->sandbox))
        save_files(workspace);
    /* A sandbox that cannot be held still is ended instead. */
    if (!is_still)
        workspace_notice(
            workspace,
            "The sandbox could not be frozen, so its processes were ended. Its files are kept.");
    Machine *machine = sandbox_machine(box->sandbox);
    Rest rest = !is_still                  ? REST_NONE
                : machine->provider->pause ? machine->provider->pause(machine)
                                           : REST_FROZEN;
    if (rest == REST_NONE) {
        let_go(workspace);
        return;
    }
    box->is_stopped = rest == REST_STOPPED;
    workspace_set_frozen(workspace, true);
    if (box->is_stopped)
        sandbox_kill(box->sandbox);
    hold_release(box->gate->hold);
    /* If this fails the old seal stands, and the files last until the next boot. */
    folder_seal(workspace->folder, true, NULL);
    state_move(workspace, STATE_PAUSED, NULL, NULL);
}

void pause_release(Workspace *workspace)
{
    const Box *box = workspace->box;
    if (box && !workspace->frozen_since && sandbox_is_remote(box->sandbox) &&
        sandbox_is_alive(box->sandbox)) {
        sandbox_freeze(box->sandbox);
        save_files(workspace);
    }
    let_go(workspace);
}

bool workspace_pause(Workspace *workspace, const WorkspaceRow *row, bool releases, GError **error)
{
    if (!state_check_startable(row, error))
        return false;
    LOCKED(&workspace->lock);
    if (workspace_is_leased(workspace))
        return fail(error, ERROR_CONFLICT,
                    "an agent or a command is at work in %1$s. Wait for it, or end the agent's "
                    "turn with `paddock stop %1$s`",
                    row->name);
    (releases ? pause_release : pause_freeze)(workspace);
    return true;
}

static bool begin_again(Workspace *workspace, GError **error)
{
    LOCKED(&workspace->lock);
    return state_move(workspace, STATE_STARTING, NULL, error);
}

static bool replace_setup(Workspace *workspace, const WorkspaceRow *row, const Caller *caller,
                          json_t *setup, GError **error)
{
    g_autoptr(json_t) choices = choices_of(row);
    g_autoptr(Repo) repo = origin_open_repo(workspace->engine, row, error);
    json_object_set(choices, "setup", setup);
    if (!repo || !approval_take_callers(workspace->engine, choices, repo, row, caller, error))
        return false;
    json_t *environment = json_object_get(choices, CHOICE_ENVIRONMENT);
    return workspace_amend(workspace, "setup", setup, error) &&
           (!environment || workspace_amend(workspace, CHOICE_ENVIRONMENT, environment, error));
}

bool workspace_begin_retry(Workspace *workspace, const Caller *caller, json_t *setup,
                           GError **error)
{
    g_autoptr(WorkspaceRow) row = store_workspace(workspace->engine->store, workspace->id, error);
    if (!row)
        return false;
    if (!g_str_equal(row->state, STATE_ERROR))
        return fail(error, ERROR_CONFLICT, "%s has not failed, so there is nothing to retry",
                    row->name);
    return (!setup || replace_setup(workspace, row, caller, setup, error)) &&
           begin_again(workspace, error);
}

bool workspace_retry(Workspace *workspace, const Caller *caller, json_t *setup, GError **error)
{
    g_autoptr(Lease) lease = workspace_begin_retry(workspace, caller, setup, error)
                                 ? workspace_lease(workspace, caller, NULL, error)
                                 : NULL;
    return lease != NULL;
}

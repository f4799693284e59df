#include "engine/pause.h"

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

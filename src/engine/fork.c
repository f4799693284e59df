#include "engine/fork.h"

#include <fcntl.h>

#include "base/ids.h"
#include "engine/access.h"
#include "engine/fill.h"
#include "engine/lifecycle.h"
#include "engine/marks.h"
#include "engine/naming.h"
#include "engine/outlet.h"
#include "engine/placement.h"
#include "engine/queue.h"
#include "engine/remote_files.h"
#include "engine/states.h"
#include "provider/remote/folder.h"
#include "sandbox/limits.h"

/* It pushes to a branch of its own. */
static void make_own(WorkspaceRow *row, const Caller *caller)
{
    g_autofree char *id = id_new(), *now = timestamp_now();
    string_replace(&row->id, id);
    string_replace(&row->created_at, now);
    string_replace(&row->person_id, caller->person_id);
    string_replace(&row->state, STATE_STARTING);
    char **dropped[] = {&row->pool_key, &row->push_branch, &row->pushed_commit, &row->pushed_tree};
    for (size_t i = 0; i < G_N_ELEMENTS(dropped); i++)
        string_replace(dropped[i], NULL);
}

/* Files that are not sealed would be made again from the draft, and so will the fork's. */
static bool copy_files(Workspace *source, const Workspace *fork, const WorkspaceRow *row,
                       const Wait *wait, GError **error)
{
    const Provider *provider = provider_find(row->provider, error);
    if (!provider || !folder_is_sealed(source->folder))
        return provider != NULL;
    /* Held still, so that the copy is of one moment. */
    bool holds = source->box && !source->frozen_since;
    if (holds)
        sandbox_freeze(source->box->sandbox);
    bool copied = holds && sandbox_is_remote(source->box->sandbox)
                      ? box_save(source->box, fork->folder, wait, error)
                      : provider->copy_files(source->folder, fork->folder, wait, error);
    if (holds)
        sandbox_thaw(source->box->sandbox);
    if (!copied)
        return fail_prefix(error,
                           "cannot copy the sandbox's files. Each must be readable by its owner");
    for (const char *const *name = STRV(BASELINE_FILE, LAYER_NOTE); *name; name++) {
        g_autofree char *file = g_build_filename(source->folder, *name, NULL);
        if (faccessat(AT_FDCWD, file, F_OK, AT_SYMLINK_NOFOLLOW) == 0 &&
            !folder_copy(file, fork->folder, wait, error))
            return false;
    }
    return folder_seal(fork->folder, false, error);
}

static bool duplicate(Workspace *source, const Caller *caller, const char *name, Workspace **ret,
                      GError **error)
{
    Engine *engine = source->engine;
    LOCKED(&source->lock);
    g_autoptr(WorkspaceRow) row = store_workspace(engine->store, source->id, error);
    if (row && turns_running(source, NULL))
        return fail(error, ERROR_CONFLICT,
                    "an agent or a check is at work in %1$s. Wait for it, or end it with `paddock "
                    "stop %1$s`",
                    row->name);
    g_autoptr(Repo) repo = row && placement_check(caller, row->provider, error)
                               ? origin_open_repo(engine, row, error)
                               : NULL;
    if (!repo)
        return false;
    g_autofree char *source_name = g_strdup(row->name),
                    *token = outlet_recall_token(source, caller, row);
    make_own(row, caller);
    workspace_expect(engine, row->id);
    *ret = workspace_get(engine, row->id);
    /* Before the row can be found, so that nobody starts its sandbox on half of the files. */
    LOCKED(&(*ret)->lock);
    if (!naming_add_row(engine, row, name, error))
        return false;
    if (token)
        outlet_remember_token(*ret, token);
    workspace_log(*ret, "workspace.forked",
                  json_pack("{ss so}", "from", source->id, "text",
                            json_sprintf("Forked from %s.", source_name)));
    return access_pass_on(engine, source->id, row->id, error) &&
           repo_copy_pins(repo, source->id, row->id, &caller->wait, error) &&
           store_copy_sessions(engine->store, source->id, row->id, error) &&
           copy_files(source, *ret, row, &caller->wait, error);
}

/* A mark tells files apart by their inodes, so it would mean nothing in a copy. And files that only
 * a remote machine has must be got from a running sandbox. */
static bool salvage(Workspace *source, const Caller *caller, GError **error)
{
    g_autoptr(WorkspaceRow) row = store_workspace(source->engine->store, source->id, error);
    if (!row || !(marks_are_abandoned(source) || folder_needs_machine(source->folder)) ||
        !state_check_startable(row, NULL))
        return row != NULL;
    g_autoptr(Lease) lease = workspace_lease(source, caller, NULL, error);
    return lease && marks_salvage(lease, NULL, error);
}

Workspace *workspace_fork(Workspace *source, const Caller *caller, const char *name, GError **error)
{
    g_autoptr(Workspace) fork = NULL;
    g_autoptr(Lease) lease = naming_check(name, error) && salvage(source, caller, error) &&
                                     duplicate(source, caller, name, &fork, error)
                                 ? workspace_lease(fork, caller, NULL, error)
                                 : NULL;
    if (!lease && fork)
        lifecycle_discard_unborn(fork);
    return lease ? g_steal_pointer(&fork) : NULL;
}

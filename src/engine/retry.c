#include "engine/retry.h"

#include "engine/amend.h"
#include "engine/approval.h"
#include "engine/choices.h"
#include "engine/origin.h"
#include "engine/states.h"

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

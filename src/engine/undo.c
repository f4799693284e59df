#include "engine/undo.h"

#include "engine/conversation.h"
#include "engine/fill.h"
#include "engine/keep.h"
#include "engine/marks.h"
#include "engine/queue.h"
#include "repo/merge.h"
#include "repo/trees.h"

#define PATHS_SHOWN 8

static TurnRow *find_last(Workspace *workspace, GError **error)
{
    if (turns_running(workspace, NULL)) {
        fail(error, ERROR_CONFLICT,
             "an agent or a check is at work here. Wait for it, or end it with `paddock stop`");
        return NULL;
    }
    g_autoptr(GPtrArray) turns = store_turns(workspace->engine->store, workspace->id, error);
    for (guint i = turns ? turns->len : 0; i-- > 0;)
        if (!((TurnRow *)turns->pdata[i])->is_undone)
            return g_ptr_array_steal_index(turns, i);
    if (turns)
        fail(error, ERROR_NOT_FOUND,
             "there is no turn to take back. `paddock drop` takes back other changes");
    return NULL;
}

static char *take_out(const Git *git, const TurnRow *turn, const char *before, const char *after,
                      const char *tree, GError **error)
{
    if (!turn->before_tree)
        return g_strdup(tree);
    g_autoptr(GPtrArray) conflicts = string_list_new();
    g_autofree char *merged = tree_merge(git, after, tree, before, conflicts, error);
    if (!merged || !conflicts->len)
        return g_steal_pointer(&merged);
    g_autofree char *paths = string_list_summary(conflicts, PATHS_SHOWN);
    fail(error, ERROR_CONFLICT,
         "turn %ld cannot be taken back, because what it did to %s has been changed since. "
         "`paddock drop` takes back a whole file",
         turn->number, paths);
    return NULL;
}

static bool forget(const Lease *lease, const TurnRow *turn, const Settings *settings,
                   GError **error)
{
    g_autoptr(SessionRow) session =
        store_session(lease->workspace->engine->store, turn->session_id, error);
    const Harness *harness = session ? harness_find(session->harness, settings, error) : NULL;
    return harness && conversation_forget(lease, harness, session, error);
}

static json_t *take_back(const Lease *lease, const Caller *caller, GError **error)
{
    Workspace *workspace = lease->workspace;
    Engine *engine = workspace->engine;
    const Wait *wait = &caller->wait;
    LOCKED(&workspace->lock);
    g_autoptr(TurnRow) turn = find_last(workspace, error);
    g_autoptr(WorkspaceRow) row =
        turn ? store_workspace(engine->store, workspace->id, error) : NULL;
    g_autoptr(Repo) repo = row ? origin_open_repo(engine, row, error) : NULL;
    g_autofree char *live = repo ? keep_survey(lease, wait, error) : NULL;
    if (!live)
        return NULL;
    /* Apart, so that edits which were not kept are neither lost nor kept by this. */
    Git git = repo_git(repo, wait);
    g_autofree char *draft =
        take_out(&git, turn, turn->before_tree, turn->draft_tree, row->draft_tree, error);
    g_autofree char *files =
        draft ? take_out(&git, turn, turn->files_before ? turn->files_before : turn->before_tree,
                         turn->files_after ? turn->files_after : turn->draft_tree, live, error)
              : NULL;
    g_autoptr(GPtrArray) changes =
        files ? tree_compare(&git, row->draft_tree, draft, true, error) : NULL;
    /* The store changes last, so after a failure this can simply be done again. */
    if (!changes || !repo_pin(repo, row->id, draft, wait, error) ||
        !forget(lease, turn, caller->settings, error) ||
        !box_write_tree(lease->box, repo, lease->box->project, live, files, &wait_forever, error) ||
        !store_undo_turn(engine->store, row->id, turn, draft, error))
        return NULL;
    json_t *report = json_pack("{sI ss si}", "turn_number", (json_int_t)turn->number, "tree", draft,
                               "undone", (int)changes->len);
    workspace_log(workspace, "draft.undone", json_deep_copy(report));
    return report;
}

json_t *turn_undo(Workspace *workspace, const Caller *caller, GError **error)
{
    g_autoptr(TurnRow) turn = find_last(workspace, error);
    g_autoptr(Lease) lease = turn ? workspace_lease(workspace, caller, NULL, error) : NULL;
    return lease && marks_salvage(lease, NULL, error) ? take_back(lease, caller, error) : NULL;
}

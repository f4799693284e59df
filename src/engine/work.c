#include "engine/work.h"

#include "engine/marks.h"
#include "repo/merge.h"
#include "store/events.h"

void work_clear(Work *work)
{
    if (work->grant) {
        grant_watch(work->grant, -1);
        grant_end_round(work->grant);
    }
    gate_unref(work->gate);
    lease_free(work->lease);
    session_row_free(work->session);
    g_clear_pointer(&work->attachments, g_array_unref);
    g_free(work->conversation);
    g_free(work->first_draft);
    g_clear_pointer(&work->first_files, g_hash_table_unref);
    g_free(work->first_unkept);
}

bool work_lease(Work *work, GError **error)
{
    const Turn *turn = work->turn;
    if (work->lease)
        return true;
    const char *program = work_is_builtin(work) ? "sh" : turn->harness->program;
    g_autoptr(Lease) lease = (turn->wants_fresh_sandbox ? workspace_lease_fresh : workspace_lease)(
        turn->workspace, turn->caller, program, error);
    if (lease && marks_salvage(lease, turn->session_id, error))
        work->lease = g_steal_pointer(&lease);
    return work->lease != NULL;
}

/* The turn may build on a person's unkept work, which undo must then give back. */
bool work_open(Work *work, GError **error)
{
    const Workspace *workspace = work->turn->workspace;
    Store *store = workspace->engine->store;
    if (work->first_files)
        return true;
    g_autoptr(WorkspaceRow) row =
        work_lease(work, error) ? store_workspace(store, workspace->id, error) : NULL;
    if (!row)
        return false;
    string_replace(&work->first_draft, row->draft_tree);
    g_free(work->first_unkept);
    work->first_unkept = keep_note_unkept(work->lease);
    if (!store_set_turn_trees(store, work->id, &(TurnTrees){.files_before = work->first_unkept},
                              error))
        return false;
    work->first_files = work_is_builtin(work)
                            ? snapshot_take(work->lease->box->sandbox, &wait_forever, error)
                            : mark_set(work->lease, work->session->id, error);
    return work->first_files != NULL;
}

/* NULL until something has been credited. */
static char *credited_tree(const Work *work)
{
    const Workspace *workspace = work->turn->workspace;
    g_autoptr(GPtrArray) turns = store_turns(workspace->engine->store, workspace->id, NULL);
    for (guint i = turns ? turns->len : 0; i-- > 0;)
        if (((TurnRow *)turns->pdata[i])->id == work->id)
            return g_strdup(((TurnRow *)turns->pdata[i])->draft_tree);
    return NULL;
}

char *work_own_tree(const Work *work, const char *before, const char *after)
{
    const Workspace *workspace = work->turn->workspace;
    g_autofree char *own = credited_tree(work);
    if (!own || g_str_equal(own, before))
        return g_strdup(after);
    g_autoptr(WorkspaceRow) row = store_workspace(workspace->engine->store, workspace->id, NULL);
    g_autoptr(Repo) repo = row ? origin_open_repo(workspace->engine, row, NULL) : NULL;
    if (!repo)
        return g_strdup(after);
    Git git = repo_git(repo, &wait_forever);
    g_autoptr(GPtrArray) conflicts = string_list_new();
    g_autofree char *merged = tree_merge(&git, before, own, after, conflicts, NULL);
    bool is_clean = merged && !conflicts->len && repo_pin(repo, row->id, merged, git.wait, NULL);
    return g_strdup(is_clean ? merged : after);
}

bool work_credit(const Work *work, const char *before, const char *after, GError **error)
{
    g_autofree char *own = work_own_tree(work, before, after);
    return store_set_turn_trees(work->turn->workspace->engine->store, work->id,
                                &(TurnTrees){before, own}, error);
}

json_t *work_keep(const Work *work, const Selection *selection, GError **error)
{
    g_autoptr(json_t) kept = keep_changes(work->lease, selection, &wait_forever, error);
    return kept && work_credit(work, json_get_string(kept, "previous_tree"),
                               json_get_string(kept, "tree"), error)
               ? g_steal_pointer(&kept)
               : NULL;
}

json_t *work_keep_so_far(const Work *work, GError **error)
{
    Selection selection = {work->first_files, work->first_draft,
                           .only_reports = work_is_builtin(work)};
    return work_keep(work, &selection, error);
}

void work_note_failure(const Work *work, GError **cause)
{
    Turn *turn = work->turn;
    if (*cause)
        flag_raise(turn->stop);
    if (!turn->error)
        turn->error = g_steal_pointer(cause);
    g_clear_error(cause);
}

void work_log(const Work *work, EventType type, json_t *message)
{
    Turn *turn = work->turn;
    GError *cause = NULL;
    LOCKED(&turn->logging);
    bool is_request = type == EVENT_PERMISSION_REQUESTED || type == EVENT_INPUT_REQUESTED;
    if (is_request && !requests_add(&turn->requests, type, json_object_get(message, "metadata")))
        json_decref(message);
    else
        events_append(turn->workspace->engine->store, turn->workspace->id, type, turn->session_id,
                      message, &cause);
    work_note_failure(work, &cause);
}

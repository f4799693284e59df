#include "engine/sync.h"

#include "base/threads.h"
#include "engine/choices.h"
#include "engine/fill.h"
#include "engine/keep.h"
#include "engine/origin.h"
#include "engine/outlet.h"
#include "engine/queue.h"
#include "engine/upload.h"
#include "repo/clone.h"
#include "repo/local.h"
#include "repo/merge.h"
#include "repo/rebase.h"
#include "repo/supply.h"
#include "repo/trees.h"
#include "store/projects.h"

#define FILES_NAMED 20

typedef struct {
    Workspace *workspace;
    const Caller *caller;
    WorkspaceRow *row;
    Repo *repo;
    Git git;
    Outlet *outlet;
    char *base_tip, *branch_tip; /* Fetched. Either may be NULL. */
    Rebase *rebase;
    GHashTable *conflicts;
    json_t *left_out;
} Sync;

static void sync_clear(Sync *sync)
{
    rebase_free(sync->rebase);
    outlet_free(sync->outlet);
    repo_free(sync->repo);
    workspace_row_free(sync->row);
    g_free(sync->base_tip);
    g_free(sync->branch_tip);
    g_hash_table_unref(sync->conflicts);
    json_decref(sync->left_out);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Sync, sync_clear)

static bool check_no_turn(const Sync *sync, GError **error)
{
    return !turns_running(sync->workspace, NULL) ||
           fail(error, ERROR_CONFLICT,
                "an agent or a check is at work in %1$s. Wait for it, or stop it with `paddock "
                "stop %1$s`",
                sync->row->name);
}

static bool take_from_remote(Sync *sync, const char *commit, char **ret, GError **error)
{
    Supplier supplier = {sync->outlet->remote, {.wait = sync->git.wait}, NULL, sync->left_out};
    *ret = g_strdup(commit);
    return clone_commit(supplier.remote, sync->repo, commit, DEPTH_AS_IT_IS, error) &&
           supply_commit(sync->repo, &supplier, commit, error);
}

static bool fetch_base(Sync *sync, GError **error)
{
    const WorkspaceRow *row = sync->row;
    if (!row->base_branch)
        return true;
    if (row->remote) {
        const char *tip = remote_tip(sync->outlet->refs, row->base_branch);
        if (tip)
            return take_from_remote(sync, tip, &sync->base_tip, error);
        return !row->head_in_mirror ||
               fail(error, ERROR_NOT_FOUND, "%s no longer has a branch called %s", row->remote,
                    row->base_branch);
    }
    if (row->upload)
        return (sync->base_tip = upload_take_tip(sync->repo, sync->caller, row, error)) != NULL;
    Supplier supplier = {.user = origin_user_git(sync->caller, row), .left_out = sync->left_out};
    sync->base_tip = local_tip(&supplier.user, row->base_branch, error);
    return sync->base_tip &&
           repo_fetch_local(sync->repo, &supplier.user, sync->base_tip, true, error) &&
           supply_commit(sync->repo, &supplier, sync->base_tip, error);
}

static bool fetch(Sync *sync, const char *token, GError **error)
{
    WorkspaceRow *row = sync->row;
    /* A checkout's workspace needs no remote, nor a network, until it has tried to push. */
    bool asks_remote = row->remote || outlet_was_tried(sync->repo, row);
    if (!row->remote && !row->head_in_mirror)
        return fail(error, ERROR_CONFLICT, "%s began with no commit, so it has no branch to follow",
                    row->name);
    if (!row->base_branch && !asks_remote)
        return fail(error, ERROR_CONFLICT,
                    "%s began at a commit, not on a branch, so it has none to follow", row->name);
    if (asks_remote)
        sync->outlet = outlet_open(sync->workspace, sync->caller, row, sync->repo, token, error);
    if ((asks_remote && !sync->outlet) || !fetch_base(sync, error))
        return false;
    const char *tip = sync->outlet ? sync->outlet->tip : NULL;
    return !tip || g_strcmp0(tip, row->pushed_commit) == 0 ||
           take_from_remote(sync, tip, &sync->branch_tip, error);
}

/* A branch that was named, but neither continued nor pushed, has no commit of its own. */
static bool is_on_base(const WorkspaceRow *row)
{
    return !row->branch || g_strcmp0(git_branch_name(row->branch), row->base_branch) == 0 ||
           (row->push_branch && !row->pushed_commit);
}

static Rebase *plan(const Sync *sync, GError **error)
{
    const WorkspaceRow *row = sync->row;
    RebaseRequest request = {
        .head = row->head,
        .head_is_real = row->head_in_mirror,
        .is_on_base = is_on_base(row),
        .base_tree = row->base_tree,
        .known_tip = row->pushed_commit,
        .base_tip = sync->base_tip,
        .branch_tip = sync->branch_tip,
    };
    g_autoptr(GError) cause = NULL;
    Rebase *rebase = rebase_plan(&sync->git, &request, &cause);
    if (rebase)
        return rebase;
    if (!sync->outlet || *row->folder || !error_is(cause, ERROR_CONFLICT)) {
        fail_with(error, &cause);
        return NULL;
    }
    /* The branches may part further back than --depth reached. */
    return clone_commit(sync->outlet->remote, sync->repo, row->head, DEPTH_WHOLE, error)
               ? rebase_plan(&sync->git, &request, error)
               : NULL;
}

/* What was delivered to the user's folder moves with the base. Should that conflict, the next apply
 * does as a first one does. */
static char *move_applied(const Sync *sync, GError **error)
{
    g_autoptr(GHashTable) conflicts = string_set_new();
    const Rebase *rebase = sync->rebase;
    if (g_str_equal(sync->row->applied_tree, sync->row->base_tree))
        return g_strdup(rebase->base_tree);
    g_autofree char *moved =
        rebase_step(&sync->git, &rebase->base, sync->row->applied_tree, conflicts, error);
    return moved ? g_strdup(g_hash_table_size(conflicts) ? rebase->base_tree : moved) : NULL;
}

/* Writing there would change the person's own files, or fail half-way. */
static bool check_nothing_foreign(const Sync *sync, const char *tree, GError **error)
{
    g_autoptr(json_t) choices = choices_of(sync->row);
    g_autoptr(GHashTable) foreign = choices_foreign_paths(choices);
    if (!g_hash_table_size(foreign))
        return true;
    g_autoptr(Listing) covered = tree_list(&sync->git, tree, foreign, error);
    if (!covered || !g_hash_table_size(covered))
        return covered != NULL;
    g_autoptr(GPtrArray) paths = string_set_sorted(covered);
    g_autofree char *names = string_list_summary(paths, FILES_NAMED);
    return fail(error, ERROR_CONFLICT,
                "nothing was synced, because the new commits have files where %1$s has a --mount "
                "or an --include: %2$s. Take `paddock diff %1$s` to a new workspace without it",
                sync->row->name, names);
}

static json_t *as_list(const GPtrArray *paths)
{
    json_t *list = json_array();
    for (guint i = 0; i < paths->len; i++)
        json_array_append_new(list, json_text(paths->pdata[i]));
    return list;
}

/* The column stays NULL until a first conflict, and only so long are no markers looked for. */
static json_t *record(Workspace *workspace, WorkspaceRow *row, const GPtrArray *paths,
                      GError **error)
{
    g_autoptr(json_t) list = as_list(paths);
    g_autofree char *line = json_to_line(list);
    if (paths->len || row->conflicts)
        string_replace(&row->conflicts, line);
    return store_set_base(workspace->engine->store, row, error) ? g_steal_pointer(&list) : NULL;
}

/* The row changes in memory alone. The store comes last: were it first and the engine then killed,
 * the next keep would take the sandbox's old files for a wish to undo the new commits. */
static bool move(Sync *sync, const Lease *lease, GError **error)
{
    WorkspaceRow *row = sync->row;
    const Rebase *rebase = sync->rebase;
    const Git *git = &sync->git;
    g_autofree char *draft = rebase_tree(git, rebase, row->draft_tree, sync->conflicts, error);
    g_autofree char *applied = draft ? move_applied(sync, error) : NULL;
    g_autofree char *live = applied ? keep_survey(lease, git->wait, error) : NULL;
    if (!live)
        return false;
    g_autofree char *new_live = g_str_equal(live, row->draft_tree)
                                    ? g_strdup(draft)
                                    : rebase_tree(git, rebase, live, sync->conflicts, error);
    if (!new_live || !check_nothing_foreign(sync, new_live, error) ||
        !repo_pin_all(sync->repo, row->id,
                      STRV(draft, applied, rebase->base_tree, rebase->head, sync->branch_tip),
                      git->wait, error))
        return false;
    string_replace(&row->head, rebase->head);
    string_replace(&row->base_tree, rebase->base_tree);
    string_replace(&row->draft_tree, draft);
    string_replace(&row->applied_tree, applied);
    row->head_in_mirror |= rebase->has_new_head;
    if (sync->branch_tip) {
        string_replace(&row->pushed_commit, sync->branch_tip);
        string_replace(&row->pushed_tree, rebase->branch.to);
    }
    /* Its setup ran on the old base, so it will not do as a message's fresh sandbox. */
    lease->box->was_used |= json_get_flag(lease->box->choices, "per_message");
    /* Past here there is no way back, so an impatient caller no longer cancels. */
    sync->git.wait = &wait_forever;
    if (!box_write_tree(lease->box, sync->repo, lease->box->project, live, new_live, &wait_forever,
                        error))
        return false;
    g_autoptr(GError) cause = NULL;
    if (rebase->has_new_head &&
        !box_move_head(lease->box, row, sync->repo, &wait_forever, &cause)) {
        g_autofree char *reason =
            g_strdup_printf("run `git reset %.12s` inside: %s", row->head, cause->message);
        json_array_append_new(sync->left_out,
                              json_pack("{ss so}", "path", "HEAD", "reason", json_text(reason)));
    }
    return true;
}

static json_t *report(Sync *sync, const char *previous, bool has_moved, GError **error)
{
    WorkspaceRow *row = sync->row;
    if (row->conflicts &&
        !tree_find_markers(&sync->git, row->base_tree, row->draft_tree, sync->conflicts, error))
        return NULL;
    g_autoptr(GPtrArray) paths = string_set_sorted(sync->conflicts);
    json_t *conflicts = record(sync->workspace, row, paths, error);
    if (!conflicts)
        return NULL;
    json_t *result = json_pack("{sb so ss ss ss? so sO}", "moved", has_moved, "base_branch",
                               json_text(row->base_branch), "previous_commit", previous, "commit",
                               row->head, "merged_commit", sync->branch_tip, "conflicts", conflicts,
                               "left_out", sync->left_out);
    if (has_moved) {
        g_autofree char *text = g_strdup_printf("Synced onto %.12s, with %u conflict%s.", row->head,
                                                paths->len, paths->len == 1 ? "" : "s");
        json_t *details = json_deep_copy(result);
        json_object_set_new(details, "text", json_string(text));
        workspace_log(sync->workspace, "workspace.synced", details);
    }
    return result;
}

json_t *workspace_sync(Workspace *workspace, const Caller *caller, const char *token,
                       GError **error)
{
    Engine *engine = workspace->engine;
    g_autoptr(Lease) lease = workspace_lease(workspace, caller, NULL, error);
    if (!lease)
        return NULL;
    LOCKED(&workspace->lock);
    g_auto(Sync) sync = {workspace, caller, .conflicts = string_set_new(),
                         .left_out = json_array()};
    WorkspaceRow *row = sync.row = store_workspace(engine->store, workspace->id, error);
    sync.repo = row && check_no_turn(&sync, error) ? origin_open_repo(engine, row, error) : NULL;
    if (!sync.repo)
        return NULL;
    sync.git = repo_git(sync.repo, &caller->wait);
    if (!fetch(&sync, token, error))
        return NULL;
    sync.rebase = plan(&sync, error);
    if (!sync.rebase || !check_no_turn(&sync, error))
        return NULL;
    g_autofree char *previous = g_strdup(row->head);
    bool moves = sync.rebase->has_new_head || sync.branch_tip;
    return !moves || move(&sync, lease, error) ? report(&sync, previous, moves, error) : NULL;
}

static GPtrArray *list_unresolved(const Git *git, const WorkspaceRow *row, GError **error)
{
    g_autoptr(GHashTable) paths = string_set_new();
    return !row->conflicts || tree_find_markers(git, row->base_tree, row->draft_tree, paths, error)
               ? string_set_sorted(paths)
               : NULL;
}

json_t *sync_conflicts(Engine *engine, const WorkspaceRow *row, GError **error)
{
    if (!row->conflicts)
        return json_array();
    g_autoptr(Repo) repo = origin_open_repo(engine, row, error);
    if (!repo)
        return NULL;
    Git git = repo_git(repo, &wait_forever);
    g_autoptr(GPtrArray) paths = list_unresolved(&git, row, error);
    return paths ? as_list(paths) : NULL;
}

bool sync_check_resolved(const Git *git, const WorkspaceRow *row, const char *verb, GError **error)
{
    g_autoptr(GPtrArray) paths = list_unresolved(git, row, error);
    if (!paths || !paths->len)
        return paths != NULL;
    g_autofree char *names = string_list_summary(paths, FILES_NAMED);
    return fail(error, ERROR_CONFLICT,
                "nothing was %3$s, because conflicts are still marked in: %1$s. Resolve them and "
                "run `paddock keep %2$s`, or hand them to the agent with `paddock sync %2$s`",
                names, row->name, verb);
}

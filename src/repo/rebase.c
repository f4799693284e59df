#include "repo/rebase.h"

#include "repo/history.h"
#include "repo/lfs.h"
#include "repo/merge.h"
#include "repo/trees.h"

void rebase_free(Rebase *rebase)
{
    if (!rebase)
        return;
    g_free(rebase->head);
    g_free(rebase->base_tree);
    g_free(rebase->branch.from);
    g_free(rebase->branch.to);
    g_free(rebase->base.from);
    g_free(rebase->base.to);
    g_free(rebase);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rebase, rebase_free)

/* Git marks a conflict between two LFS pointers as in any text, which leaves neither's content. As
 * with any other binary file, ours stays. */
static char *restore_pointers(const Git *git, const char *merged, const char *ours,
                              GHashTable *conflicts, GError **error)
{
    g_autoptr(Listing) marked = tree_list(git, merged, conflicts, error);
    g_autoptr(Listing) before = marked ? tree_list(git, ours, conflicts, error) : NULL;
    if (!before)
        return NULL;
    string_set_keep_only(before, conflicts);
    string_set_keep_only(before, marked);
    g_autoptr(GHashTable) oids = lfs_read_listing(git, before, error);
    if (!oids)
        return NULL;
    string_set_keep_only(before, oids);
    return tree_edit(git, merged, before, error);
}

char *rebase_step(const Git *git, const RebaseStep *step, const char *tree, GHashTable *conflicts,
                  GError **error)
{
    if (!step->from || g_str_equal(step->from, step->to))
        return g_strdup(tree);
    if (g_str_equal(step->from, tree))
        return g_strdup(step->to);
    g_autoptr(GPtrArray) paths = string_list_new();
    g_autofree char *merged = tree_merge(git, step->from, tree, step->to, paths, error);
    if (!merged || !paths->len)
        return g_steal_pointer(&merged);
    g_autoptr(GHashTable) found = string_set_new();
    for (guint i = 0; i < paths->len; i++)
        g_hash_table_add(found, g_strdup(paths->pdata[i]));
    string_set_add_all(conflicts, found);
    return restore_pointers(git, merged, tree, found, error);
}

char *rebase_tree(const Git *git, const Rebase *rebase, const char *tree, GHashTable *conflicts,
                  GError **error)
{
    g_autofree char *half = rebase_step(git, &rebase->branch, tree, conflicts, error);
    return half ? rebase_step(git, &rebase->base, half, conflicts, error) : NULL;
}

/* The newest part of `commit` that the draft has, by way of the head or of `tip`. */
static char *shared_with(const Git *git, const RebaseRequest *request, const char *tip,
                         const char *commit, GError **error)
{
    char *shared = NULL;
    if (!history_fork_point(git, commit, STRV(request->head, tip), &shared, error) || shared)
        return shared;
    if (!request->head_is_real)
        return g_strdup(request->head);
    fail(error, ERROR_CONFLICT,
         "%.12s shares no history with this workspace, so the two cannot be merged", commit);
    return NULL;
}

static bool set_step(const Git *git, RebaseStep *step, const char *from, const char *to,
                     GError **error)
{
    step->from = history_tree(git, from, error);
    step->to = step->from ? history_tree(git, to, error) : NULL;
    return step->to != NULL;
}

/* The user's uncommitted work, on the new head. Where the two conflict they have gone on working
 * and committed the result, so the commit is right. */
static char *move_base_tree(const Git *git, const RebaseRequest *request, const char *head,
                            GError **error)
{
    g_autofree char *from = history_tree(git, request->head, error);
    g_autofree char *to = from ? history_tree(git, head, error) : NULL;
    g_autoptr(GHashTable) conflicts = string_set_new();
    g_autofree char *merged =
        to ? rebase_step(git, &(RebaseStep){from, to}, request->base_tree, conflicts, error) : NULL;
    if (!merged || !g_hash_table_size(conflicts))
        return g_steal_pointer(&merged);
    g_autoptr(GPtrArray) changes = tree_compare(git, merged, to, false, error);
    g_autoptr(Listing) edits = listing_new();
    for (guint i = 0; changes && i < changes->len; i++) {
        const Change *change = changes->pdata[i];
        if (paths_cover(conflicts, change->path))
            listing_set(edits, change->path, &change->after);
    }
    return changes ? tree_edit(git, merged, edits, error) : NULL;
}

/* Without a branch of its own, nothing ties the draft to the old head, even if that was rewritten.
 * With one, whatever the head has and the base has not may be that branch's work, and stays. */
static bool follow_base(const Git *git, const RebaseRequest *request, Rebase *rebase,
                        GError **error)
{
    const char *tip = request->branch_tip ? request->branch_tip : request->known_tip;
    const char *target = request->base_tip;
    bool has_branch = tip || !request->is_on_base;
    g_autofree char *had = has_branch ? shared_with(git, request, NULL, target, error) : NULL;
    if (has_branch && (!had || g_str_equal(had, target)))
        return had != NULL;
    g_autofree char *from =
        tip ? shared_with(git, request, tip, target, error) : g_strdup(had ? had : request->head);
    rebase->head = g_strdup(target);
    rebase->base_tree = from ? move_base_tree(git, request, target, error) : NULL;
    if (!rebase->base_tree)
        return false;
    return g_str_equal(from, request->head)
               ? set_step(git, &rebase->base, request->base_tree, rebase->base_tree, error)
               : set_step(git, &rebase->base, from, target, error);
}

Rebase *rebase_plan(const Git *git, const RebaseRequest *request, GError **error)
{
    g_autoptr(Rebase) rebase = g_new0(Rebase, 1);
    if (request->branch_tip) {
        g_autofree char *from =
            shared_with(git, request, request->known_tip, request->branch_tip, error);
        if (!from || !set_step(git, &rebase->branch, from, request->branch_tip, error))
            return NULL;
    }
    if (request->base_tip && !g_str_equal(request->base_tip, request->head) &&
        !follow_base(git, request, rebase, error))
        return NULL;
    /* A workspace that stood at its branch's tip goes on doing so. */
    if (!rebase->head && request->branch_tip && g_strcmp0(request->known_tip, request->head) == 0) {
        rebase->head = g_strdup(request->branch_tip);
        rebase->base_tree = move_base_tree(git, request, rebase->head, error);
        if (!rebase->base_tree)
            return NULL;
    }
    rebase->has_new_head = rebase->head != NULL;
    if (!rebase->has_new_head) {
        rebase->head = g_strdup(request->head);
        rebase->base_tree = g_strdup(request->base_tree);
    }
    return g_steal_pointer(&rebase);
}

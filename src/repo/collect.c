#include "repo/collect.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>

#include "repo/checkout.h"
#include "repo/lfs.h"
#include "repo/litter.h"
#include "repo/supply.h"
#include "wire/scope.h"
#include "wire/tree.h"

static char **lines_of(const Git *git, const char *const *arguments, GError **error)
{
    g_autofree char *text = git_line(git, arguments, NULL, error);
    return text ? g_strsplit(text, "\n", 0) : NULL;
}

/* Pins, and checkouts that are in use, also speak for a workspace made since the caller looked. */
static GHashTable *find_roots(const Repo *repo, GHashTable *commits_in_use, const Wait *wait,
                              GError **error)
{
    Git drafts = repo_git(repo, wait);
    g_auto(GStrv) pinned =
        lines_of(&drafts, STRV("for-each-ref", "--format=%(objectname)", "refs/pins"), error);
    if (!pinned)
        return NULL;
    GHashTable *roots = checkout_list(repo);
    string_set_add_all(roots, commits_in_use);
    for (char **id = pinned; *id; id++)
        g_hash_table_add(roots, g_strdup(*id));
    supply_extend_roots(repo, roots);
    return roots;
}

static bool is_rooted(const char *ref, GHashTable *roots)
{
    return g_str_has_prefix(ref, MIRROR_COMMITS) && g_hash_table_contains(roots, path_leaf(ref));
}

/* Sorts the mirror's refs into the commits that stay, and a script that deletes the rest. A tag
 * stays with the history that it is in, where sandboxes may have been told of it. */
static bool sort_refs(const Git *mirror, GHashTable *roots, GHashTable *kept, GString *deletions,
                      GError **error)
{
    g_auto(GStrv) refs = lines_of(mirror, STRV("for-each-ref", "--format=%(refname)"), error);
    if (!refs)
        return false;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "for-each-ref", "--format=%(refname)", "refs/tags", NULL);
    for (char **ref = refs; *ref; ref++)
        if (is_rooted(*ref, roots) && g_hash_table_add(kept, g_path_get_basename(*ref)))
            g_strv_builder_add_many(builder, "--merged", strrchr(*ref, '/') + 1, NULL);
    g_auto(GStrv) arguments = g_strv_builder_end(builder);
    g_auto(GStrv) tags = g_hash_table_size(kept)
                             ? lines_of(mirror, (const char *const *)arguments, error)
                             : g_new0(char *, 1);
    g_autoptr(GHashTable) merged = string_set_new();
    for (char **tag = tags; tags && *tag; tag++)
        g_hash_table_add(merged, g_strdup(*tag));
    for (char **ref = refs; tags && *ref; ref++)
        if (!is_rooted(*ref, roots) && !g_hash_table_contains(merged, *ref))
            g_string_append_printf(deletions, "delete %s\n", *ref);
    return tags != NULL;
}

static void remove_entries(const char *folder, const char *pattern, const char *spared)
{
    g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);
    for (const char *name; dir && (name = g_dir_read_name(dir));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        if (fnmatch(pattern, name, 0) == 0 && !(spared && strstr(name, spared)))
            folder_remove(path, NULL);
    }
}

/* Git stores no object that it can borrow, so a draft may rest on one that the mirror is about to
 * lose. Hence one new pack, with all that the roots need and the kept commits do not have. */
static bool repack_drafts(const Repo *repo, GHashTable *roots, GHashTable *kept, const Wait *wait,
                          GError **error)
{
    g_autoptr(GString) revisions = g_string_new(NULL);
    GHashTableIter each;
    g_hash_table_iter_init(&each, roots);
    for (void *id; g_hash_table_iter_next(&each, &id, NULL);)
        g_string_append_printf(revisions, "%s\n", (char *)id);
    g_hash_table_iter_init(&each, kept);
    for (void *id; g_hash_table_iter_next(&each, &id, NULL);)
        g_string_append_printf(revisions, "^%1$s\n^%1$s^{tree}\n", (char *)id);

    Git drafts = repo_git(repo, wait);
    g_autofree char *objects = g_build_filename(repo->drafts, "objects", NULL);
    g_autofree char *packs = g_build_filename(objects, "pack", NULL);
    g_autofree char *prefix = g_build_filename(packs, "pack", NULL);
    g_autofree char *name =
        folder_make(packs, error)
            ? git_line(&drafts, STRV("pack-objects", "--quiet", "--revs", prefix),
                       &(GitIo){.input = revisions}, error)
            : NULL;
    auto_close int folder = name ? folder_open(packs, error) : -1;
    if (folder < 0)
        return false;
    if (fsync(folder) < 0)
        return fail_errno(error, "cannot write %s", packs);
    /* An index without its pack would be an error, and a pack without its index is only litter. */
    remove_entries(packs, "*.idx", name);
    remove_entries(packs, "*", name);
    remove_entries(objects, "??", NULL);
    return true;
}

static VisitResult remove_unless_wanted(void *wanted, const TreeNode *node)
{
    if (S_ISREG(node->status.st_mode) && !g_hash_table_contains(wanted, node->name))
        unlinkat(node->parent, node->name, 0);
    return VISIT_CONTINUE;
}

/* Only the roots' own files count. Those of their history were never fetched. */
static bool prune_lfs(const Repo *repo, GHashTable *roots, const Wait *wait, GError **error)
{
    g_autoptr(GHashTable) wanted = string_set_new();
    GHashTableIter each, object;
    g_hash_table_iter_init(&each, roots);
    for (void *id; g_hash_table_iter_next(&each, &id, NULL);) {
        g_autoptr(GHashTable) oids = lfs_list(repo, id, wait, error);
        if (!oids)
            return false;
        g_hash_table_iter_init(&object, oids);
        for (void *oid; g_hash_table_iter_next(&object, NULL, &oid);)
            g_hash_table_add(wanted, g_strdup(oid));
    }
    for (LfsStore which = LFS_LENT; which <= LFS_PRIVATE; which++) {
        g_autofree char *store = lfs_store(repo, which);
        tree_walk(AT_FDCWD, store, NULL, remove_unless_wanted, wanted);
    }
    return true;
}

bool repo_collect(Repo *repo, GHashTable *commits_in_use, const Wait *wait, GError **error)
{
    checkout_sweep_all(repo);
    /* Whoever else has it open may be between storing an object and pinning it. */
    if (!repo_claim(repo))
        return true;
    litter_clear(repo->mirror);
    litter_clear(repo->drafts);
    Git mirror = {.git_dir = repo->mirror, .wait = wait};
    g_autoptr(GHashTable) roots = find_roots(repo, commits_in_use, wait, error);
    g_autoptr(GHashTable) kept = string_set_new();
    g_autoptr(GString) deletions = g_string_new(NULL);
    return roots && sort_refs(&mirror, roots, kept, deletions, error) &&
           repack_drafts(repo, roots, kept, wait, error) &&
           (!deletions->len ||
            git_run(&mirror, STRV("update-ref", "--stdin"), &(GitIo){.input = deletions}, error)) &&
           git_run(&mirror, STRV("repack", "-a", "-d", "-n", "-q", "--no-write-bitmap-index"), NULL,
                   error) &&
           git_run(&mirror, STRV("prune", "--expire=now"), NULL, error) &&
           (!lfs_is_used(repo) || prune_lfs(repo, roots, wait, error));
}

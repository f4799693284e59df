#include "repo/apply.h"

#include <fcntl.h>
#include <string.h>

#include "policy/names.h"
#include "repo/landing.h"
#include "repo/lfs.h"
#include "repo/merge.h"
#include "repo/trees.h"
#include "wire/scope.h"

#define CONFLICTS_NAMED 50

/* Every path in the parcel, which may have come over a network and is checked here. */
static GHashTable *list_paths(const Git *git, const Parcel *parcel, GError **error)
{
    g_autoptr(GHashTable) paths = string_set_new();
    for (const char *const *tree = STRV(parcel->base, parcel->applied, parcel->draft); *tree;
         tree++) {
        g_autoptr(Listing) files = tree_list(git, *tree, NULL, error);
        if (!files)
            return NULL;
        g_autoptr(GPtrArray) sorted = string_set_sorted(files);
        for (guint i = 0; i < sorted->len; i++) {
            const char *path = sorted->pdata[i];
            const Blob *blob = g_hash_table_lookup(files, path);
            if (!name_fits_draft(path) || blob->mode == MODE_SUBMODULE) {
                fail(error, ERROR_FORBIDDEN,
                     "the draft is refused: \"%s\" lies outside the project's files", path);
                return NULL;
            }
        }
        string_set_add_all(paths, files);
    }
    return g_steal_pointer(&paths);
}

/* A path outside a sparse checkout is absent without having been deleted. */
static bool check_absent(const Git *git, GHashTable *absent, GError **error)
{
    if (git->git_dir || !g_hash_table_size(absent))
        return true;
    Git theirs = {.variables = git->variables, .work_tree = git->work_tree, .wait = git->wait};
    g_autoptr(GString) records = git_output(&theirs, STRV("ls-files", "-t", "-z"), NULL, error);
    const char *record;
    for (gsize at = 0; records && (record = string_next_record(records, &at));)
        if (g_str_has_prefix(record, "S ") && g_hash_table_contains(absent, record + 2))
            return fail(
                error, ERROR_CONFLICT,
                "nothing was applied, because %s lies outside your sparse checkout. Bring its "
                "folder in with `git sparse-checkout add`, or take it out of the draft with "
                "`paddock drop`",
                record + 2);
    return records != NULL;
}

/* The tree of what the folder has at the paths of `found`. What we last knew of them goes into
 * the index first: git looks there for modes that the file system lacks, and for line ends. */
static char *read_folder(const Git *git, const Parcel *parcel, GHashTable *found, GError **error)
{
    g_autoptr(Listing) earlier = tree_list(git, parcel->base, NULL, error);
    g_autoptr(Listing) delivered = earlier ? tree_list(git, parcel->applied, NULL, error) : NULL;
    if (!delivered)
        return NULL;
    listing_add_all(earlier, delivered);
    g_autoptr(GHashTable) present = string_set_new(), absent = string_set_new();
    GHashTableIter each;
    g_hash_table_iter_init(&each, found);
    for (void *path, *status; g_hash_table_iter_next(&each, &path, &status);) {
        if (status)
            g_hash_table_add(present, g_strdup(path));
        else if (g_hash_table_remove(earlier, path))
            g_hash_table_add(absent, g_strdup(path));
    }
    g_autoptr(GString) records = paths_as_records(present);
    if (!check_absent(git, absent, error) || !index_set(git, earlier, error) ||
        !index_add(git, records, error))
        return NULL;
    return git_line(git, STRV("write-tree"), NULL, error);
}

/* A second apply merges from what the first delivered, so that the user's edits to that stand.
 * But a file that they have taken all the way back merges from the base, and is delivered again. */
static char *find_ancestor(const Git *git, const Parcel *parcel, const char *current,
                           GError **error)
{
    g_autoptr(GPtrArray) delivered = tree_compare(git, parcel->base, parcel->applied, false, error);
    g_autoptr(Listing) now = delivered ? tree_list(git, current, NULL, error) : NULL;
    if (!now)
        return NULL;
    g_autoptr(Listing) taken_back = listing_new();
    for (guint i = 0; i < delivered->len; i++) {
        const Change *change = delivered->pdata[i];
        if (blob_equal(g_hash_table_lookup(now, change->path),
                       change->before.mode ? &change->before : NULL))
            listing_set(taken_back, change->path, &change->before);
    }
    return tree_edit(git, parcel->applied, taken_back, error);
}

static bool fail_on_conflicts(const GPtrArray *conflicts, GError **error)
{
    g_autofree char *names = string_list_summary(conflicts, CONFLICTS_NAMED);
    return fail(error, ERROR_CONFLICT,
                "nothing was applied, because the draft conflicts with your folder in: %s. "
                "Set your own changes there aside, or take those files out with `paddock drop`",
                names);
}

static char *merge(const Git *git, const char *ancestor, const char *folder, const char *draft,
                   GError **error)
{
    if (g_str_equal(folder, ancestor))
        return g_strdup(draft);
    g_autoptr(GPtrArray) conflicts = string_list_new();
    g_autofree char *tree = tree_merge(git, ancestor, folder, draft, conflicts, error);
    return !conflicts->len || fail_on_conflicts(conflicts, error) ? g_steal_pointer(&tree) : NULL;
}

/* Whoever applies the same draft again is missing some of it, perhaps after `git stash`. So the
 * whole is tried first. Where that conflicts, they have it and have edited it. */
static char *merge_parcel(const Git *git, const Parcel *parcel, const char *current, GError **error)
{
    char *whole = g_str_equal(parcel->applied, parcel->draft)
                      ? merge(git, parcel->base, current, parcel->draft, NULL)
                      : NULL;
    if (whole)
        return whole;
    g_autofree char *ancestor = find_ancestor(git, parcel, current, error);
    return ancestor ? merge(git, ancestor, current, parcel->draft, error) : NULL;
}

static bool land(const ApplyRequest *request, const Parcel *parcel, const Git *git, int root,
                 GHashTable *found, const char *merged, const GPtrArray *changes, GError **error)
{
    g_autoptr(GPtrArray) blocked = landing_obstacles(root, changes, error);
    if (!blocked || blocked->len)
        return blocked && fail_on_conflicts(blocked, error);
    g_autoptr(GHashTable) written = string_set_new();
    for (guint i = 0; i < changes->len; i++) {
        const Change *change = changes->pdata[i];
        if (change->after.mode)
            g_hash_table_add(written, g_strdup(change->path));
    }
    g_autoptr(GString) records = paths_as_records(written);

    g_autoptr(Intent) intent = intent_new(request->state, request->folder, error);
    if (!intent)
        return false;
    g_autofree char *files = g_build_filename(intent->staging_folder, STAGED_FILES, NULL);
    return tree_extract(git, merged, records, files, error) &&
           (!parcel->lfs_store || !records->len ||
            lfs_smudge(STRV(parcel->lfs_store), files, written, error)) &&
           landing_perform(intent, found, changes, request->umask, error);
}

GPtrArray *apply_parcel(const ApplyRequest *request, const Parcel *parcel, GError **error)
{
    auto_close int lock = intents_lock(request->state, request->folder, request->wait, error);
    auto_close int root = lock >= 0 ? folder_open(request->folder, error) : -1;
    if (root < 0)
        return NULL;
    Git user = {
        .variables = request->variables, .work_tree = request->folder, .wait = request->wait};
    g_autoptr(Worktree) worktree =
        worktree_open(&user, faccessat(root, ".git", F_OK, 0) == 0, repo_format_of(parcel->base),
                      NULL, request->scratch, error);
    if (!worktree)
        return NULL;
    const Git *git = &worktree->git;
    /* With the folder's attributes but not the user's settings, whose merge drivers could drop the
     * draft's side in silence. */
    Git own = {.git_dir = worktree->git_dir, .work_tree = request->folder, .wait = request->wait};
    if (!git_run(&own, STRV("index-pack", "--stdin"), &(GitIo){.input_file = parcel->pack}, error))
        return NULL;

    g_autoptr(GHashTable) paths = list_paths(&own, parcel, error);
    g_autoptr(GHashTable) found = paths ? landing_survey(root, paths, error) : NULL;
    g_autofree char *current = found ? read_folder(git, parcel, found, error) : NULL;
    g_autofree char *merged = current ? merge_parcel(&own, parcel, current, error) : NULL;
    g_autoptr(GPtrArray) changes =
        merged ? tree_compare(&own, current, merged, false, error) : NULL;
    if (!changes ||
        (changes->len && !land(request, parcel, git, root, found, merged, changes, error)))
        return NULL;
    return g_steal_pointer(&changes);
}

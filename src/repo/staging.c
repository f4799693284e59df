#include "repo/staging.h"

#include "repo/lfs.h"

/* Each costs a few runs of git. More than this fails the whole. */
#define REFUSALS_MAX 1000

static GString *as_records(void *const *paths, guint count, const char *prefix)
{
    GString *records = g_string_new(NULL);
    for (guint i = 0; i < count; i++)
        string_append_record(g_string_append(records, prefix), paths[i]);
    return records;
}

GHashTable *staging_ignored(const Repo *repo, const char *staging, const char *excludes,
                            GHashTable *paths, const Wait *wait, GError **error)
{
    g_autoptr(Scratch) scratch = scratch_new(repo->scratch, error);
    if (!scratch || !file_write_in(scratch->path, "excludes", excludes, error))
        return NULL;
    Git git = {.git_dir = repo->drafts, .work_tree = staging, .wait = wait};
    g_autofree char *setting = g_strconcat("core.excludesFile=", scratch->path, "/excludes", NULL);
    /* "./" keeps a leading colon from being read as pathspec magic. */
    g_autoptr(GPtrArray) sorted = string_set_sorted(paths);
    g_autoptr(GString) questions = as_records(sorted->pdata, sorted->len, "./");
    g_autoptr(GString) answers =
        git_output(&git, STRV("-c", setting, "check-ignore", "--no-index", "-z", "--stdin"),
                   &(GitIo){.input = questions, .may_say_no = true}, error);
    if (!answers)
        return NULL;
    GHashTable *ignored = string_set_new();
    const char *path;
    for (gsize at = 0; (path = string_next_record(answers, &at));)
        g_hash_table_add(ignored, g_strdup(path + 2));
    return ignored;
}

/* As opposed to a failure to store it, which must not pass for the file's fault. */
static bool cannot_convert(const Git *git, const char *path)
{
    g_autofree char *file = g_build_filename(git->work_tree, path, NULL);
    g_autofree char *option = g_strconcat("--path=", path, NULL);
    g_autoptr(GError) cause = NULL;
    /* It is only when writing that git minds a wrong encoding, so it writes where nothing is kept.
     */
    g_autofree char *elsewhere = g_path_get_dirname(git->index);
    Git trial = *git;
    trial.objects = elsewhere;
    return !g_file_test(file, G_FILE_TEST_IS_SYMLINK) &&
           !git_run(&trial, STRV("hash-object", "-w", "--stdin", option),
                    &(GitIo){.input_file = file}, &cause) &&
           error_is(cause, ERROR_FAILED);
}

/* Git gives up on all for one file that it cannot convert, so that file is found by halving. */
static bool add_all_but_refused(const Git *git, void *const *paths, guint count, GPtrArray *refused,
                                GError **error)
{
    g_autoptr(GString) records = as_records(paths, count, "");
    g_autoptr(GError) cause = NULL;
    if (index_add(git, records, &cause))
        return true;
    if (!error_is(cause, ERROR_FAILED) || refused->len == REFUSALS_MAX ||
        (count == 1 && !cannot_convert(git, *paths)))
        return fail_with(error, &cause);
    if (count == 1)
        g_ptr_array_add(refused, *paths);
    return count == 1 ||
           (add_all_but_refused(git, paths, count / 2, refused, error) &&
            add_all_but_refused(git, paths + count / 2, count - count / 2, refused, error));
}

Listing *staging_store(const Repo *repo, const char *staging, GHashTable *paths, Listing *tracked,
                       const Wait *wait, GError **error)
{
    if (!g_hash_table_size(paths))
        return listing_new();
    g_autoptr(Scratch) scratch = scratch_new(repo->scratch, error);
    if (!scratch)
        return NULL;
    g_autofree char *index = g_build_filename(scratch->path, "index", NULL);
    Git git = {.git_dir = repo->drafts, .work_tree = staging, .index = index, .wait = wait};

    g_autoptr(Listing) earlier = listing_new();
    listing_add_all(earlier, tracked);
    string_set_keep_only(earlier, paths);
    g_autoptr(GPtrArray) sorted = string_set_sorted(paths);
    g_autoptr(GPtrArray) refused = g_ptr_array_new();
    if (!index_set(&git, earlier, error) || !lfs_clean(repo, &git, paths, error) ||
        !add_all_but_refused(&git, sorted->pdata, sorted->len, refused, error))
        return NULL;
    Listing *stored = index_list(&git, error);
    for (guint i = 0; stored && i < refused->len; i++)
        g_hash_table_remove(stored, refused->pdata[i]);
    return stored;
}

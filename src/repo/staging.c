#include "repo/staging.h"

#include <fcntl.h>

#include "wire/pack.h"

static GString *as_records(GHashTable *paths, const char *prefix)
{
    GString *records = g_string_new(NULL);
    g_autoptr(GPtrArray) sorted = string_set_sorted(paths);
    for (guint i = 0; i < sorted->len; i++)
        string_append_record(g_string_append(records, prefix), sorted->pdata[i]);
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
    g_autoptr(GString) questions = as_records(paths, "./");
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
    g_autoptr(GString) records = as_records(paths, "");
    return index_set(&git, earlier, error) && index_add(&git, records, error)
               ? index_list(&git, error)
               : NULL;
}

bool staging_export(const Repo *repo, const char *from, const char *to, Archive *archive,
                    GError **error)
{
    Git git = repo_git(repo, &archive->wait);
    g_autoptr(GPtrArray) changes = tree_compare(&git, from, to, false, error);
    if (!changes)
        return false;
    g_autoptr(GString) written = g_string_new(NULL);
    for (guint i = 0; i < changes->len; i++) {
        const Change *change = changes->pdata[i];
        if (change->after.mode)
            string_append_record(written, change->path);
        else if (!archive_put_name(archive, ENTRY_REMOVE, change->path))
            return false;
    }
    if (!written->len)
        return true;

    g_autoptr(Scratch) scratch = scratch_new(repo->scratch, error);
    if (!scratch)
        return false;
    g_autofree char *index = g_build_filename(scratch->path, "index", NULL);
    g_autofree char *files = g_build_filename(scratch->path, "files", NULL);
    git.work_tree = scratch->path;
    git.index = index;
    return tree_extract(&git, to, written, files, error) &&
           pack_tree(archive, AT_FDCWD, files, NULL);
}

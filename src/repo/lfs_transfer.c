#include "repo/lfs_transfer.h"

#include <sys/stat.h>
#include <unistd.h>

#include "repo/lfs.h"
#include "repo/lfs_batch.h"

#define OIDS_AT_ONCE 500

/* It has the mirror's objects by a link. Git-lfs reads them for itself, and follows no alternate
 * that is in quotes. */
static Scratch *make_repository(const Repo *repo, GError **error)
{
    g_autoptr(Scratch) scratch = scratch_new(repo->scratch, error);
    if (!scratch || !git_create(scratch->path, repo->format, NULL, false, error))
        return NULL;
    g_autofree char *objects = g_build_filename(repo->mirror, "objects", NULL);
    g_autofree char *link = g_build_filename(scratch->path, "objects", NULL);
    return folder_remove(link, error) &&
                   (symlink(objects, link) == 0 || fail_errno(error, "cannot write %s", link))
               ? g_steal_pointer(&scratch)
               : NULL;
}

static bool run_lfs(const Remote *remote, const Scratch *scratch, const char *action,
                    const char *const *arguments, GError **error)
{
    g_autofree char *url = g_strconcat("remote.origin.url=", remote->url->text, NULL);
    g_autofree char *storage = g_strconcat("lfs.storage=", scratch->path, "/lfs", NULL);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "-c", url, "-c", storage, "-c", "lfs.locksverify=false", "-c",
                            "lfs.fetchrecentalways=false", "-c", "lfs.transfer.maxretries=2", "lfs",
                            NULL);
    g_strv_builder_addv(builder, (const char **)arguments);
    g_auto(GStrv) whole = g_strv_builder_end(builder);
    return remote_run(remote, scratch->path, action, (const char *const *)whole, error);
}

static json_t *object_new(const char *oid, gint64 size)
{
    return json_pack("{ss sI}", "oid", oid, "size", (json_int_t)size);
}

/* A server wants each object's size, which only its pointer has. */
static json_t *describe_pointers(const Git *git, const char *commit, GHashTable *paths,
                                 GError **error)
{
    g_autoptr(GString) names = g_string_new(NULL);
    GHashTableIter each;
    g_hash_table_iter_init(&each, paths);
    for (void *path; g_hash_table_iter_next(&each, &path, NULL);)
        string_append_record(g_string_append_c(g_string_append(names, commit), ':'), path);
    g_autoptr(GString) pointers =
        git_output(git, STRV("cat-file", "-z", "--batch"), &(GitIo){.input = names}, error);
    if (!pointers)
        return NULL;
    g_autoptr(GRegex) form = g_regex_new("^oid sha256:([0-9a-f]{64})\nsize (\\d{1,18})$",
                                         G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    g_autoptr(GHashTable) seen = string_set_new();
    json_t *objects = json_array();
    g_regex_match_full(form, pointers->str, (gssize)pointers->len, 0, 0, &match, NULL);
    for (; g_match_info_matches(match); g_match_info_next(match, NULL)) {
        g_auto(GStrv) parts = g_match_info_fetch_all(match);
        if (g_hash_table_add(seen, g_strdup(parts[1])))
            json_array_append_new(objects,
                                  object_new(parts[1], g_ascii_strtoll(parts[2], NULL, 10)));
    }
    return objects;
}

bool lfs_download(const Remote *remote, const Repo *repo, const char *commit, GHashTable *lacking,
                  GError **error)
{
    g_autoptr(Scratch) scratch = make_repository(repo, error);
    if (!scratch)
        return false;
    g_autofree char *store = lfs_store(repo, LFS_LENT);
    if (remote_is_confined(remote)) {
        Git git = repo_git(repo, remote->access.wait);
        g_autoptr(json_t) objects = describe_pointers(&git, commit, lacking, error);
        return objects && lfs_batch_download(remote, objects, store, scratch->path, error);
    }
    g_autofree char *storage = g_build_filename(scratch->path, "lfs", NULL);
    g_autofree char *link = g_build_filename(storage, "objects", NULL);
    return folder_make(store, error) && folder_make(storage, error) &&
           (symlink(store, link) == 0 || fail_errno(error, "cannot write %s", link)) &&
           run_lfs(remote, scratch, "fetch LFS objects from", STRV("fetch", "origin", commit),
                   error);
}

/* Links them into the scratch repository's store. One that we lack came from the remote. */
static GPtrArray *gather(const Repo *repo, GHashTable *pointers, const char *other_store,
                         const Scratch *scratch, GError **error)
{
    g_autofree char *store = g_build_filename(scratch->path, "lfs/objects", NULL);
    g_autoptr(GHashTable) held = string_set_new();
    GHashTableIter each;
    g_hash_table_iter_init(&each, pointers);
    for (void *oid; g_hash_table_iter_next(&each, NULL, &oid);) {
        g_autofree char *file = lfs_find(repo, oid);
        if (!file)
            file = lfs_find_in(STRV(other_store), oid);
        if (!file)
            continue;
        if (!lfs_link(store, oid, file, error))
            return NULL;
        g_hash_table_add(held, g_strdup(oid));
    }
    return string_set_sorted(held);
}

static bool upload_confined(const Remote *remote, const GPtrArray *oids, const Scratch *scratch,
                            GError **error)
{
    g_autofree char *store = g_build_filename(scratch->path, "lfs/objects", NULL);
    g_autoptr(json_t) objects = json_array();
    for (guint i = 0; i < oids->len; i++) {
        g_autofree char *file = lfs_object_path(store, oids->pdata[i]);
        struct stat status;
        if (stat(file, &status) < 0)
            return fail_errno(error, "cannot read an LFS object");
        json_array_append_new(objects, object_new(oids->pdata[i], status.st_size));
    }
    return lfs_batch_upload(remote, objects, store, error);
}

bool lfs_upload(const Remote *remote, const Repo *repo, const GString *revisions,
                const char *other_store, GError **error)
{
    if (!lfs_is_used(repo) && !(other_store && access(other_store, F_OK) == 0))
        return true;
    Git git = repo_git(repo, remote->access.wait);
    g_autoptr(GString) ids =
        git_output(&git,
                   STRV("rev-list", "--objects", "--no-object-names", "--filter=object:type=blob",
                        "--ignore-missing", "--stdin"),
                   &(GitIo){.input = revisions}, error);
    g_autoptr(GHashTable) pointers = ids ? lfs_read_pointers(&git, ids, error) : NULL;
    g_autoptr(Scratch) scratch = pointers ? make_repository(repo, error) : NULL;
    g_autoptr(GPtrArray) oids =
        scratch ? gather(repo, pointers, other_store, scratch, error) : NULL;
    if (oids && remote_is_confined(remote))
        return upload_confined(remote, oids, scratch, error);
    if (oids && oids->len && !lfs_is_installed())
        return fail(error, ERROR_FAILED, "some of the files are in LFS. Install git-lfs");
    for (guint at = 0; oids && at < oids->len; at += OIDS_AT_ONCE) {
        g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
        g_strv_builder_add_many(builder, "push", "--object-id", "origin", NULL);
        for (guint i = at; i < MIN(at + OIDS_AT_ONCE, oids->len); i++)
            g_strv_builder_add(builder, oids->pdata[i]);
        g_auto(GStrv) arguments = g_strv_builder_end(builder);
        if (!run_lfs(remote, scratch, "push LFS objects to", (const char *const *)arguments, error))
            return false;
    }
    return oids != NULL;
}

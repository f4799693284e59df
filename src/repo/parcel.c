#include "repo/parcel.h"

#include "repo/lfs.h"
#include "repo/trees.h"

void parcel_free(Parcel *parcel)
{
    if (!parcel)
        return;
    g_free(parcel->base);
    g_free(parcel->applied);
    g_free(parcel->draft);
    g_free(parcel->pack);
    g_free(parcel->lfs_store);
    scratch_free(parcel->scratch);
    g_free(parcel);
}

static bool add_changed(const Git *git, const char *from, const char *to, GHashTable *paths,
                        GError **error)
{
    g_autoptr(GPtrArray) changes = tree_compare(git, from, to, false, error);
    for (guint i = 0; changes && i < changes->len; i++)
        g_hash_table_add(paths, g_strdup(((Change *)changes->pdata[i])->path));
    return changes != NULL;
}

static bool cut_down(const Git *git, const char *tree, GHashTable *paths, char **ret,
                     GError **error)
{
    g_autoptr(Listing) files = tree_list(git, tree, paths, error);
    if (!files)
        return false;
    string_set_keep_only(files, paths);
    *ret = tree_edit(git, NULL, files, error);
    return *ret != NULL;
}

static bool add_lfs_objects(Parcel *parcel, const Repo *repo, const char *draft, GHashTable *paths,
                            const Wait *wait, GError **error)
{
    g_autoptr(GHashTable) oids = lfs_list(repo, draft, wait, error);
    if (!oids)
        return false;
    string_set_keep_only(oids, paths);
    parcel->lfs_store = g_build_filename(parcel->scratch->path, "lfs", NULL);
    GHashTableIter each;
    g_hash_table_iter_init(&each, oids);
    for (void *oid; g_hash_table_iter_next(&each, NULL, &oid);) {
        g_autofree char *file = lfs_find(repo, oid);
        if (file && !lfs_link(parcel->lfs_store, oid, file, error))
            return false;
    }
    return true;
}

Parcel *parcel_make(const Repo *repo, const char *base, const char *applied, const char *draft,
                    const Wait *wait, GError **error)
{
    Git git = repo_git(repo, wait);
    g_autoptr(GHashTable) paths = string_set_new();
    g_autoptr(Parcel) parcel = g_new0(Parcel, 1);
    parcel->scratch = scratch_new(repo->scratch, error);
    if (!parcel->scratch || !add_changed(&git, base, draft, paths, error) ||
        !add_changed(&git, base, applied, paths, error) ||
        !cut_down(&git, base, paths, &parcel->base, error) ||
        !cut_down(&git, applied, paths, &parcel->applied, error) ||
        !cut_down(&git, draft, paths, &parcel->draft, error) ||
        (lfs_is_used(repo) && !add_lfs_objects(parcel, repo, draft, paths, wait, error)))
        return NULL;

    g_autoptr(GString) revisions = g_string_new(NULL);
    g_string_printf(revisions, "%s\n%s\n%s\n", parcel->base, parcel->applied, parcel->draft);
    parcel->pack = g_build_filename(parcel->scratch->path, "draft.pack", NULL);
    if (!git_run(&git, STRV("pack-objects", "--quiet", "--revs", "--stdout", "--window=0"),
                 &(GitIo){.input = revisions, .output_file = parcel->pack}, error))
        return NULL;
    return g_steal_pointer(&parcel);
}

bool parcel_write_patch(const Repo *repo, const char *base, const char *draft, bool is_text_only,
                        int fd, const Wait *wait, GError **error)
{
    /* A bare repository reads no .gitattributes, so a draft cannot mark its own text as binary. */
    Git git = repo_git(repo, wait);
    return git_run(
        &git,
        STRV("diff-tree", "--patch", is_text_only ? "--full-index" : "--binary", "-M", base, draft),
        &(GitIo){.output_fd = fd}, error);
}

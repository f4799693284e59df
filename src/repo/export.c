/* staging_export(), the half of staging.h that goes from trees to files. */
#include <fcntl.h>

#include "repo/checkout.h"
#include "repo/lfs.h"
#include "repo/staging.h"
#include "wire/pack.h"

typedef struct {
    const Repo *repo;
    Archive *archive;
    Git git;
    Scratch *scratch;
    char *files; /* In the scratch folder, which is made when there is something to write. */
} Export;

static void export_clear(Export *export)
{
    scratch_free(export->scratch);
    g_free(export->files);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Export, export_clear)

/* Each tree has a folder to itself, so that none is written through a link of another's. */
static bool begin_files(Export *export, GError **error)
{
    export_clear(export);
    export->scratch = scratch_new(export->repo->scratch, error);
    export->files = export->scratch ? g_build_filename(export->scratch->path, "files", NULL) : NULL;
    return export->files && folder_make(export->files, error);
}

static bool put_files(Export *export, const char *tree, GHashTable *paths, const char *prefix,
                      GError **error)
{
    if (!begin_files(export, error))
        return false;
    g_autofree char *index = g_build_filename(export->scratch->path, "index", NULL);
    g_autofree char *empty = g_build_filename(export->scratch->path, "empty", NULL);
    g_autofree char *folder = g_build_filename(export->files, prefix, NULL);
    g_autoptr(GString) records = paths_as_records(paths);
    Git git = export->git;
    git.work_tree = empty;
    git.index = index;
    return folder_make(empty, error) && tree_extract(&git, tree, records, folder, error) &&
           (!lfs_is_used(export->repo) ||
            lfs_smudge_tracked(export->repo, &git, folder, paths, error)) &&
           pack_tree(export->archive, AT_FDCWD, export->files, NULL);
}

static bool put_changes(Export *export, const GPtrArray *changes, const char *to,
                        const char *prefix, GError **error)
{
    g_autoptr(GHashTable) written = string_set_new();
    for (guint i = 0; i < changes->len; i++) {
        const Change *change = changes->pdata[i];
        g_autofree char *path = g_build_filename(prefix, change->path, NULL);
        if (change->after.mode)
            g_hash_table_add(written, g_strdup(change->path));
        else if (!archive_put_name(export->archive, ENTRY_REMOVE, path))
            return false;
    }
    return !g_hash_table_size(written) || put_files(export, to, written, prefix, error);
}

/* Either may be NULL. */
static bool move_module(Export *export, const Module *from, const Module *to, GError **error)
{
    const char *empty = repo_empty_tree(export->repo), *path = (to ? to : from)->path;
    const char *target = to ? to->commit : empty;
    g_autoptr(GPtrArray) changes =
        tree_compare(&export->git, from ? from->commit : empty, target, false, error);
    if (!changes || !put_changes(export, changes, target, path, error))
        return false;
    g_autofree char *git_file = g_build_filename(path, ".git", NULL);
    if (!to)
        return archive_put_name(export->archive, ENTRY_REMOVE, git_file);
    return begin_files(export, error) &&
           checkout_describe_module(export->repo, to, export->files, export->git.wait, error) &&
           pack_tree(export->archive, AT_FDCWD, export->files, NULL);
}

static bool moves_a_module(const GPtrArray *changes)
{
    for (guint i = 0; i < changes->len; i++) {
        const Change *change = changes->pdata[i];
        if (change->before.mode == MODE_SUBMODULE || change->after.mode == MODE_SUBMODULE)
            return true;
    }
    return false;
}

bool staging_export(const Repo *repo, const char *from, const char *to, Archive *archive,
                    GError **error)
{
    const Wait *wait = &archive->wait;
    g_auto(Export) export = {repo, archive, repo_git(repo, wait)};
    g_autoptr(GPtrArray) changes = tree_compare(&export.git, from, to, false, error);
    if (!changes || !moves_a_module(changes))
        return changes && put_changes(&export, changes, to, "", error);

    g_autoptr(GPtrArray) before = modules_present(repo, from, wait, error);
    g_autoptr(GPtrArray) after = before ? modules_present(repo, to, wait, error) : NULL;
    if (!after)
        return false;
    /* Those that go are first, since files may take their place. */
    for (guint i = before->len; i-- > 0;) {
        const Module *module = before->pdata[i];
        if (!modules_find(after, module->path) && !move_module(&export, module, NULL, error))
            return false;
    }
    if (!put_changes(&export, changes, to, "", error))
        return false;
    for (guint i = 0; i < after->len; i++) {
        const Module *module = after->pdata[i], *earlier = modules_find(before, module->path);
        if (!(earlier && g_str_equal(earlier->commit, module->commit)) &&
            !move_module(&export, earlier, module, error))
            return false;
    }
    return true;
}

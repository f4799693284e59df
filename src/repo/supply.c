#include "repo/supply.h"

#include <fcntl.h>
#include <string.h>

#include "repo/checkout.h"
#include "repo/clone.h"
#include "repo/lfs.h"
#include "repo/lfs_transfer.h"
#include "repo/local.h"
#include "repo/modules.h"
#include "wire/scope.h"

/* For each id, a record: its submodules' commits, a line each, and last this if nothing lacks. */
#define RECORDS "supplied"
#define WHOLE "whole\n"
#define LACKS_NAMED_MAX 100

typedef struct {
    const Repo *repo;
    bool is_committed;
    GString *record;
    guint module_count;
    bool lacks, brought;
} Supply;

static void note_lack(Supply *supply, const Supplier *from, const char *path, const char *what,
                      const char *why)
{
    supply->lacks = true;
    g_autofree char *reason = g_strdup_printf("%s: %s", what, why);
    g_autoptr(json_t) item =
        json_pack("{so so}", "path", json_text(path), "reason", json_text(reason));
    for (size_t i = 0; i < json_array_size(from->left_out); i++)
        if (json_equal(json_array_get(from->left_out, i), item))
            return;
    if (json_array_size(from->left_out) < LACKS_NAMED_MAX)
        json_array_append(from->left_out, item);
}

/* As opposed to a failure that belongs to one submodule or one server. */
static bool is_fatal(const GError *cause)
{
    return error_is(cause, ERROR_CANCELLED) || error_is(cause, ERROR_NO_SPACE);
}

static bool copy_lfs(const Supply *supply, const Supplier *from, GHashTable *lacking,
                     GError **error)
{
    g_autofree char *theirs = local_lfs_store(&from->user, NULL);
    g_autofree char *ours = lfs_store(supply->repo, supply->is_committed ? LFS_LENT : LFS_PRIVATE);
    const char *const *stores =
        theirs ? STRV(theirs, from->captured_lfs) : STRV(from->captured_lfs);
    GHashTableIter each;
    g_hash_table_iter_init(&each, lacking);
    for (void *oid; g_hash_table_iter_next(&each, NULL, &oid);) {
        g_autofree char *file = lfs_find_in(stores, oid);
        if (file && !lfs_add(ours, oid, file, error))
            return false;
    }
    return true;
}

/* Git-lfs syncs nothing, and the record will vouch for the object. */
static gboolean is_held(void *path, void *oid, void *repo)
{
    g_autofree char *file = lfs_find(repo, oid);
    auto_close int fd = file ? open(file, O_RDONLY | O_CLOEXEC) : -1;
    return fd >= 0 && fsync(fd) == 0;
}

static bool supply_lfs(Supply *supply, const Supplier *from, const char *tree, const Module *module,
                       GError **error)
{
    void *repo = (void *)supply->repo;
    g_autoptr(GHashTable) lacking = lfs_list(repo, tree, from->user.wait, error);
    if (!lacking)
        return false;
    g_hash_table_foreach_remove(lacking, is_held, repo);
    if (!g_hash_table_size(lacking))
        return true;
    g_autoptr(GError) cause = NULL;
    if (!lfs_is_installed())
        fail(&cause, ERROR_FAILED, "git-lfs is not installed");
    else if (from->remote)
        lfs_download(from->remote, repo, tree, lacking, &cause);
    else
        copy_lfs(supply, from, lacking, &cause);
    if (is_fatal(cause))
        return fail_with(error, &cause);
    supply->brought |= g_hash_table_foreach_remove(lacking, is_held, repo) > 0;
    g_autoptr(GPtrArray) paths = string_set_sorted(lacking);
    for (guint i = 0; i < paths->len; i++) {
        g_autofree char *path = g_build_filename(module ? module->path : "", paths->pdata[i], NULL);
        note_lack(supply, from, path, "only its LFS pointer is there",
                  cause ? cause->message : "git-lfs has not fetched it");
    }
    return true;
}

static bool fetch_module(Supply *supply, const Supplier *from, const Module *module, GError **error)
{
    if (++supply->module_count > MODULES_MAX)
        return fail(error, ERROR_FAILED, "there are more than %d", MODULES_MAX);
    if (repo_has_commit(supply->repo, module->commit))
        return true;
    g_autofree char *git_dir = g_build_filename(from->user.work_tree, ".git", NULL);
    if (!from->remote && access(git_dir, F_OK) < 0)
        return fail(error, ERROR_NOT_FOUND, "run `git submodule update --init` for it");
    bool fetched = from->remote
                       ? clone_module(from->remote, supply->repo, module->commit, error)
                       : repo_fetch_local(supply->repo, &from->user, module->commit, false, error);
    supply->brought |= fetched;
    return fetched;
}

static bool supply_tree(Supply *supply, const Supplier *from, const char *tree,
                        const Module *parent, GError **error);

static bool supply_module(Supply *supply, const Supplier *parent, const Module *module,
                          const char *folder, GError **error)
{
    if (parent->remote && !module->url)
        return true;
    g_autoptr(GError) cause = NULL;
    g_autoptr(Remote) remote =
        parent->remote ? remote_of_module(parent->remote, module->url, &cause) : NULL;
    Supplier from = *parent;
    from.remote = remote;
    from.user.work_tree = folder;
    if (!cause && fetch_module(supply, &from, module, &cause)) {
        g_string_append_printf(supply->record, "%s\n", module->commit);
        return supply_tree(supply, &from, module->commit, module, error);
    }
    if (is_fatal(cause))
        return fail_with(error, &cause);
    note_lack(supply, parent, module->path, "a submodule that is empty here", cause->message);
    return true;
}

static bool supply_tree(Supply *supply, const Supplier *from, const char *tree,
                        const Module *parent, GError **error)
{
    Git git = repo_git(supply->repo, from->user.wait);
    g_autoptr(GPtrArray) modules = supply_lfs(supply, from, tree, parent, error)
                                       ? modules_in(&git, tree, parent, error)
                                       : NULL;
    for (guint i = 0; modules && i < modules->len; i++) {
        const Module *module = modules->pdata[i];
        g_autofree char *folder =
            g_build_filename(from->remote ? "/" : from->user.work_tree,
                             module->path + (parent ? strlen(parent->path) : 0), NULL);
        if (!supply_module(supply, from, module, folder, error))
            return false;
    }
    return modules != NULL;
}

static bool supply_id(const Repo *repo, const Supplier *from, const char *id, bool is_committed,
                      GError **error)
{
    g_autofree char *folder = g_build_filename(repo->folder, RECORDS, NULL);
    g_autofree char *file = g_build_filename(folder, id, NULL);
    g_autofree char *earlier = NULL;
    if (g_file_get_contents(file, &earlier, NULL, NULL) && g_str_has_suffix(earlier, WHOLE))
        return true;
    g_autoptr(GString) record = g_string_new(NULL);
    Supply supply = {repo, is_committed, record};
    bool supplied = supply_tree(&supply, from, id, NULL, error);
    if (supply.brought)
        checkout_forget(repo, id);
    GFileSetContentsFlags flags =
        G_FILE_SET_CONTENTS_CONSISTENT |
        (record->len ? G_FILE_SET_CONTENTS_DURABLE : G_FILE_SET_CONTENTS_ONLY_EXISTING);
    /* The objects of uncommitted work may be in a store that is thrown away. */
    if (is_committed && !supply.lacks)
        g_string_append(record, WHOLE);
    return supplied &&
           (!record->len || (folder_make(folder, error) &&
                             g_file_set_contents_full(file, record->str, -1, flags, 0644, error)));
}

bool supply_commit(const Repo *repo, const Supplier *supplier, const char *commit, GError **error)
{
    return supply_id(repo, supplier, commit, true, error);
}

bool supply_uncommitted(const Repo *repo, const Supplier *supplier, const char *tree,
                        GError **error)
{
    return supply_id(repo, supplier, tree, false, error);
}

bool supply_capture(const Repo *repo, const Capture *capture, GError **error)
{
    const Worktree *worktree = capture->worktree;
    g_autofree char *captured = g_build_filename(worktree->objects, "lfs/objects", NULL);
    if (!capture->names_more && access(captured, F_OK) < 0)
        return true;
    Supplier from = {
        .user = {.variables = worktree->git.variables,
                 .work_tree = capture->root,
                 .wait = worktree->git.wait},
        .captured_lfs = captured,
        .left_out = capture->left_out,
    };
    return (!capture->head || supply_commit(repo, &from, capture->head, error)) &&
           (!capture->pack || supply_uncommitted(repo, &from, capture->tree, error));
}

void supply_extend_roots(const Repo *repo, GHashTable *roots)
{
    g_autofree char *folder = g_build_filename(repo->folder, RECORDS, NULL);
    g_autoptr(GHashTable) commits = string_set_new();
    g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);
    for (const char *id; dir && (id = g_dir_read_name(dir));) {
        g_autofree char *file = g_build_filename(folder, id, NULL);
        g_autofree char *record = NULL;
        if (!g_hash_table_contains(roots, id) || !g_file_get_contents(file, &record, NULL, NULL))
            unlink(file);
        for (char *rest = record, *line; (line = strsep(&rest, "\n"));)
            if (git_is_id(line) && repo_has_commit(repo, line))
                g_hash_table_add(commits, g_strdup(line));
    }
    string_set_add_all(roots, commits);
}

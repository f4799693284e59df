#include "repo/checkout.h"

#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/ids.h"
#include "repo/history.h"
#include "repo/lfs.h"
#include "repo/trees.h"
#include "wire/jail_protocol.h"
#include "wire/scope.h"
#include "wire/tree.h"

#define SWEEP_PATIENCE_MS 1000
#define TREE_FILE "tree"

/* Inodes, owners and change times all differ inside a sandbox. Without these settings the first
 * `git status` there would read every file. */
#define SANDBOX_GIT_CONFIG                                                                         \
    "[core]\n\tcheckStat = minimal\n\ttrustCtime = false\n[gc]\n\tauto = "                         \
    "0\n[maintenance]\n\tauto = false\n[submodule]\n\tactive = .\n"
#define LFS_FILTER "git-lfs filter-process"
/* Git-lfs looks for objects beside each alternate, so the second line leads it to the lent store.
 */
#define ALTERNATES SANDBOX_HISTORY "\n" SANDBOX_HISTORY "/info\n"

void checkout_free(Checkout *checkout)
{
    if (!checkout)
        return;
    g_free(checkout->layer);
    g_free(checkout->history);
    g_free(checkout->tree);
    close_fd(&checkout->in_use);
    g_free(checkout);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Checkout, checkout_free)

/* The tags that lead up to the commit, for `git describe`. */
static bool list_tags(const Repo *repo, const char *commit, const char *git_dir, const Wait *wait,
                      GError **error)
{
    g_autofree char *refs = g_build_filename(git_dir, "packed-refs", NULL);
    return git_run(
        &(Git){.git_dir = repo->mirror, .wait = wait},
        STRV("for-each-ref", "--format=%(objectname) %(refname)", "--merged", commit, "refs/tags"),
        &(GitIo){.output_file = refs}, error);
}

static bool copy_objects(const Repo *repo, const char *commit, const char *history,
                         const Wait *wait, GError **error)
{
    Git git = repo_git(repo, wait);
    g_autofree char *packs = g_build_filename(history, "pack", NULL);
    g_autofree char *name = g_build_filename(packs, "pack", NULL);
    g_autoptr(GString) revisions = g_string_append_c(g_string_new(commit), '\n');
    return folder_make(packs, error) && git_run(&git,
                                                STRV("-c", "core.fsync=none", "pack-objects",
                                                     "--quiet", "--revs", "--window=0", name),
                                                &(GitIo){.input = revisions}, error);
}

/* `more` is added to its config. */
static bool make_git_dir(const Repo *repo, const char *git_dir, const char *commit,
                         const char *more, GError **error)
{
    g_autofree char *heads = g_build_filename(git_dir, "refs/heads", NULL);
    g_autofree char *hooks = g_build_filename(git_dir, "hooks", NULL); /* Installers expect it. */
    g_autofree char *hash = git_format_config(repo->format);
    g_autofree char *config = g_strconcat(
        hash, SANDBOX_GIT_CONFIG,
        lfs_is_installed() ? "[filter \"lfs\"]\n\tprocess = " LFS_FILTER "\n" : "", more, NULL);
    g_autofree char *head = g_strconcat(commit, "\n", NULL);
    return folder_make(heads, error) && folder_make(hooks, error) &&
           file_write_in(git_dir, "config", config, error) &&
           file_write_in(git_dir, "HEAD", head, error) &&
           file_write_in(git_dir, "objects/info/alternates", ALTERNATES, error);
}

/* Git must see each file turn back into its pointer, or the index would not vouch for it. The
 * filter that does so fetches nothing. */
static bool write_lfs_files(const Repo *repo, const Git *git, GError **error)
{
    g_autoptr(Listing) files = index_list(git, error);
    if (!files || !lfs_smudge_tracked(repo, git, git->work_tree, files, error))
        return false;
    if (!g_hash_table_size(files) || !lfs_is_installed())
        return true;
    g_autoptr(Scratch) scratch = scratch_new(repo->scratch, error);
    if (!scratch)
        return false;
    g_autoptr(GString) paths = paths_as_records(files);
    g_autofree char *storage = g_strconcat("lfs.storage=", scratch->path, NULL);
    const char *filter = "filter.lfs.process=" LFS_FILTER;
    return git_run(git,
                   STRV("-c", filter, "-c", "filter.lfs.required=true", "-c", storage,
                        "update-index", "-z", "--stdin"),
                   &(GitIo){.input = paths}, error);
}

static bool write_files(const Repo *repo, const char *commit, const char *folder,
                        const char *git_dir, const Wait *wait, GError **error)
{
    g_autofree char *index = g_build_filename(git_dir, "index", NULL);
    Git git = {.git_dir = repo->drafts, .work_tree = folder, .index = index, .wait = wait};
    return git_run(&git, STRV("-c", "checkout.workers=0", "read-tree", "--reset", "-u", commit),
                   NULL, error) &&
           (!lfs_is_used(repo) || write_lfs_files(repo, &git, error));
}

/* Both count from the top of the project. */
static char *path_between(const char *from, const char *to)
{
    GString *path = g_string_new("../");
    for (; (from = strchr(from, '/')); from++)
        g_string_append(path, "../");
    return g_string_free(g_string_append(path, to), FALSE);
}

static bool link_module(const Repo *repo, const Module *module, const char *top, GError **error)
{
    g_autofree char *folder = g_build_filename(top, module->path, NULL);
    g_autofree char *git_dir = g_build_filename(top, module->git_dir, NULL);
    /* A tree can have a link and a folder of one name, and git may have left the link. */
    auto_close int root = folder_open(top, error);
    g_autofree char *git_file = g_build_filename(module->path, ".git", NULL);
    auto_close int inside = root >= 0 ? tree_open_parent(root, git_file, PARENTS_CREATE) : -1;
    if (inside < 0)
        return root >= 0 && fail_errno(error, "cannot write the submodule %s", module->path);

    g_autofree char *there = path_between(module->path, module->git_dir);
    g_autofree char *back = path_between(module->git_dir, module->path);
    g_autofree char *link = g_strdup_printf("gitdir: %s\n", there);
    g_autoptr(GString) escaped = g_string_new(back);
    g_string_replace(escaped, "\\", "\\\\", 0);
    g_string_replace(escaped, "\"", "\\\"", 0);
    g_autofree char *config = g_strdup_printf("[core]\n\tworktree = \"%s\"\n", escaped->str);
    g_autofree char *shallow = repo_shallow(repo);
    return make_git_dir(repo, git_dir, module->commit, config, error) &&
           (!shallow || file_write_in(git_dir, "shallow", shallow, error)) &&
           file_write_in(folder, ".git", link, error);
}

bool checkout_describe_module(const Repo *repo, const Module *module, const char *top,
                              const Wait *wait, GError **error)
{
    g_autofree char *index = g_build_filename(top, module->git_dir, "index", NULL);
    return link_module(repo, module, top, error) &&
           git_run(&(Git){.git_dir = repo->drafts, .index = index, .wait = wait},
                   STRV("read-tree", module->commit), NULL, error);
}

static bool write_modules(const Repo *repo, const char *commit, const char *top, const Wait *wait,
                          GError **error)
{
    g_autofree char *file = g_build_filename(top, ".gitmodules", NULL);
    if (access(file, F_OK) < 0)
        return true;
    g_autoptr(GPtrArray) modules = modules_present(repo, commit, wait, error);
    for (guint i = 0; modules && i < modules->len; i++) {
        const Module *module = modules->pdata[i];
        g_autofree char *folder = g_build_filename(top, module->path, NULL);
        g_autofree char *git_dir = g_build_filename(top, module->git_dir, NULL);
        if (!link_module(repo, module, top, error) ||
            !write_files(repo, module->commit, folder, git_dir, wait, error))
            return false;
    }
    return modules != NULL;
}

static bool build(const Repo *repo, const char *commit, bool in_mirror, const Checkout *checkout,
                  const Wait *wait, GError **error)
{
    g_autofree char *top = g_build_filename(checkout->layer, LAYER_PROJECT, NULL);
    g_autofree char *git_dir = g_build_filename(top, ".git", NULL);
    g_autofree char *info = g_build_filename(checkout->history, "info", NULL);
    if (!folder_make(info, error) || !make_git_dir(repo, git_dir, commit, "", error) ||
        !write_files(repo, commit, top, git_dir, wait, error))
        return false;
    return in_mirror ? list_tags(repo, commit, git_dir, wait, error) &&
                           write_modules(repo, commit, top, wait, error)
                     : copy_objects(repo, commit, checkout->history, wait, error);
}

/* With it, a sandbox whose draft is that very tree starts without a run of git. */
static bool note_tree(const Repo *repo, const char *commit, const char *folder, const Wait *wait,
                      GError **error)
{
    Git git = repo_git(repo, wait);
    g_autofree char *tree = history_tree(&git, commit, error);
    return tree && file_write_in(folder, TREE_FILE, tree, error);
}

Checkout *checkout_get(const Repo *repo, const char *commit, bool in_mirror, CheckoutAdopter *adopt,
                       const void *data, const Wait *wait, GError **error)
{
    g_autofree char *folder = g_build_filename(repo->folder, "checkouts", commit, NULL);
    g_autoptr(Checkout) checkout = g_new0(Checkout, 1);
    checkout->in_use = -1;
    in_mirror = in_mirror || repo_has_commit(repo, commit);
    checkout->layer = g_build_filename(folder, "layer", NULL);
    checkout->history = g_build_filename(in_mirror ? repo->mirror : folder, "objects", NULL);

    auto_close int lock = repo_lock(repo, wait, error);
    if (lock < 0)
        return NULL;
    if (!folder_is_sealed(folder) &&
        !(folder_remove(folder, error) && build(repo, commit, in_mirror, checkout, wait, error) &&
          note_tree(repo, commit, folder, wait, error) && adopt(checkout->layer, data, error) &&
          folder_seal(folder, false, error))) {
        folder_remove(folder, NULL);
        return NULL;
    }
    checkout->in_use = folder_open(folder, error);
    if (checkout->in_use < 0)
        return NULL;
    flock(checkout->in_use, LOCK_SH);
    futimens(checkout->in_use, NULL);
    g_autofree char *tree_file = g_build_filename(folder, TREE_FILE, NULL);
    g_file_get_contents(tree_file, &checkout->tree, NULL, NULL);
    return g_steal_pointer(&checkout);
}

/* Under another name it goes on serving the sandboxes that have it, and is swept after them. */
void checkout_forget(const Repo *repo, const char *commit)
{
    g_autofree char *folder = g_build_filename(repo->folder, "checkouts", commit, NULL);
    g_autofree char *id = id_new();
    g_autofree char *aside = g_strconcat(folder, ".", id, NULL);
    auto_close int lock = repo_lock(repo, &wait_forever, NULL);
    if (lock >= 0)
        rename(folder, aside);
}

static GPtrArray *list_folders(const Repo *repo, bool but_latest)
{
    g_autofree char *parent = g_build_filename(repo->folder, "checkouts", NULL);
    GPtrArray *folders = string_list_new();
    gint64 newest = 0;
    guint newest_at = 0;
    g_autoptr(GDir) dir = g_dir_open(parent, 0, NULL);
    for (const char *name; dir && (name = g_dir_read_name(dir));) {
        char *path = g_build_filename(parent, name, NULL);
        struct stat status = {0};
        stat(path, &status);
        gint64 used = status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec;
        if (used >= newest) {
            newest = used;
            newest_at = folders->len;
        }
        g_ptr_array_add(folders, path);
    }
    if (but_latest && folders->len)
        g_ptr_array_remove_index_fast(folders, newest_at);
    return folders;
}

GHashTable *checkout_list(const Repo *repo)
{
    g_autoptr(GPtrArray) folders = list_folders(repo, false);
    GHashTable *commits = string_set_new();
    for (guint i = 0; i < folders->len; i++) {
        const char *name = strrchr(folders->pdata[i], '/') + 1;
        if (folder_is_sealed(folders->pdata[i]))
            g_hash_table_add(commits, g_strndup(name, strcspn(name, ".")));
    }
    return commits;
}

static void sweep(const Repo *repo, bool but_latest)
{
    /* Declared first, so that the slow removal happens after the lock is let go. */
    g_autoptr(Scratch) trash = NULL;
    Wait wait = wait_for(SWEEP_PATIENCE_MS, -1);
    auto_close int lock = repo_lock(repo, &wait, NULL);
    g_autoptr(GPtrArray) older = list_folders(repo, but_latest);
    for (guint i = 0; lock >= 0 && i < older->len; i++) {
        auto_close int fd = folder_open(older->pdata[i], NULL);
        if (flock(fd, LOCK_EX | LOCK_NB) == 0)
            scratch_take(&trash, repo->scratch, older->pdata[i]);
    }
}

void checkout_sweep(const Repo *repo)
{
    sweep(repo, true);
}

void checkout_sweep_all(const Repo *repo)
{
    sweep(repo, false);
}

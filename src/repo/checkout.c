#include "repo/checkout.h"

#include <sys/file.h>
#include <sys/stat.h>

#include "wire/jail_protocol.h"
#include "wire/scope.h"

#define SWEEP_PATIENCE_MS 1000

/* Inodes, owners and change times all differ inside a sandbox. Without these settings the first
 * `git status` there would read every file. */
#define SANDBOX_GIT_CONFIG                                                                         \
    "[core]\n\tcheckStat = minimal\n\ttrustCtime = false\n[gc]\n\tauto = "                         \
    "0\n[maintenance]\n\tauto = false\n"

void checkout_free(Checkout *checkout)
{
    if (!checkout)
        return;
    g_free(checkout->layer);
    g_free(checkout->history);
    close_fd(&checkout->in_use);
    g_free(checkout);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Checkout, checkout_free)

/* The tags that lead up to the commit, for `git describe`, and where its history ends. */
static bool describe_history(const Repo *repo, const char *commit, const char *git_dir,
                             const Wait *wait, GError **error)
{
    g_autofree char *shallow_file = g_build_filename(repo->mirror, "shallow", NULL);
    g_autofree char *shallow = NULL;
    if (g_file_get_contents(shallow_file, &shallow, NULL, NULL) &&
        !file_write_in(git_dir, "shallow", shallow, error))
        return false;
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

static bool build(const Repo *repo, const char *commit, bool in_mirror, const Checkout *checkout,
                  const Wait *wait, GError **error)
{
    g_autofree char *files = g_build_filename(checkout->layer, LAYER_PROJECT, NULL);
    g_autofree char *git_dir = g_build_filename(files, ".git", NULL);
    g_autofree char *index = g_build_filename(git_dir, "index", NULL);
    g_autofree char *heads = g_build_filename(git_dir, "refs/heads", NULL);
    g_autofree char *hash = git_format_config(repo->format);
    g_autofree char *config = g_strconcat(hash, SANDBOX_GIT_CONFIG, NULL);
    g_autofree char *head = g_strconcat(commit, "\n", NULL);
    Git git = {.git_dir = repo->drafts, .work_tree = files, .index = index, .wait = wait};
    g_autofree char *hooks = g_build_filename(git_dir, "hooks", NULL); /* Installers expect it. */
    return folder_make(heads, error) && folder_make(hooks, error) &&
           file_write_in(git_dir, "config", config, error) &&
           file_write_in(git_dir, "HEAD", head, error) &&
           file_write_in(git_dir, "objects/info/alternates", SANDBOX_HISTORY "\n", error) &&
           git_run(&git, STRV("-c", "checkout.workers=0", "read-tree", "--reset", "-u", commit),
                   NULL, error) &&
           (in_mirror ? describe_history(repo, commit, git_dir, wait, error)
                      : copy_objects(repo, commit, checkout->history, wait, error));
}

Checkout *checkout_get(const Repo *repo, const char *commit, bool in_mirror, CheckoutAdopter *adopt,
                       const void *data, const Wait *wait, GError **error)
{
    g_autofree char *folder = g_build_filename(repo->folder, "checkouts", commit, NULL);
    g_autoptr(Checkout) checkout = g_new0(Checkout, 1);
    checkout->in_use = -1;
    checkout->layer = g_build_filename(folder, "layer", NULL);
    checkout->history = g_build_filename(in_mirror ? repo->mirror : folder, "objects", NULL);

    auto_close int lock = repo_lock(repo, wait, error);
    if (lock < 0)
        return NULL;
    if (!folder_is_sealed(folder) &&
        !(folder_remove(folder, error) && build(repo, commit, in_mirror, checkout, wait, error) &&
          adopt(checkout->layer, data, error) && folder_seal(folder, false, error))) {
        folder_remove(folder, NULL);
        return NULL;
    }
    checkout->in_use = folder_open(folder, error);
    if (checkout->in_use < 0)
        return NULL;
    flock(checkout->in_use, LOCK_SH);
    futimens(checkout->in_use, NULL);
    return g_steal_pointer(&checkout);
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

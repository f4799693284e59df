#include "repo/repo.h"

#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/threads.h"
#include "repo/history.h"
#include "repo/litter.h"
#include "repo/lock.h"
#include "wire/scope.h"
#include "wire/tree.h"

#define SHALLOW_LOCK "shallow.lock"

static bool is_at(int fd, const char *path)
{
    struct stat held, named;
    return fstat(fd, &held) == 0 && stat(path, &named) == 0 && named.st_ino == held.st_ino;
}

/* Whoever has the project open may be running git, so this falls to the last of them. */
static void tidy(Repo *repo, const char *git_dir)
{
    bool is_own = !path_is_within(git_dir, repo->folder);
    if (litter_is_suspected(git_dir) &&
        (is_own || (repo_claim(repo) && is_at(repo->in_use, repo->folder))))
        litter_clear(git_dir);
}

void repo_free(Repo *repo)
{
    if (!repo)
        return;
    tidy(repo, repo->mirror);
    tidy(repo, repo->drafts);
    g_free(repo->folder);
    g_free(repo->mirror);
    g_free(repo->drafts);
    g_free(repo->format);
    g_free(repo->scratch);
    close_fd(&repo->in_use);
    g_free(repo);
}

const char *repo_format_of(const char *id)
{
    return strlen(id) == 64 ? "sha256" : "sha1";
}

/* Whoever had claimed the folder may have moved it away by the time we have our share. */
static int share_folder(const char *path, GError **error)
{
    for (;;) {
        auto_close int fd = folder_make(path, error) ? folder_open(path, error) : -1;
        if (fd < 0)
            return -1;
        if (flock(fd, LOCK_SH) < 0) {
            fail_errno(error, "cannot lock %s", path);
            return -1;
        }
        if (is_at(fd, path))
            return steal_fd(&fd);
    }
}

Repo *repo_open(const char *parent, const char *project_id, const char *format,
                const char *own_drafts, const char *scratch, GError **error)
{
    g_autoptr(Repo) repo = g_new0(Repo, 1);
    repo->folder = g_strdup_printf("%s/%s.%s", parent, project_id, format);
    repo->mirror = g_build_filename(repo->folder, MIRROR_NAME, NULL);
    repo->drafts = g_build_filename(own_drafts ? own_drafts : repo->folder, DRAFTS_NAME, NULL);
    repo->format = g_strdup(format);
    repo->scratch = g_strdup(scratch);
    repo->in_use = share_folder(repo->folder, error);
    if (repo->in_use < 0)
        return NULL;

    static pthread_mutex_t creating = PTHREAD_MUTEX_INITIALIZER;
    LOCKED(&creating);
    g_autofree char *objects =
        g_build_filename(own_drafts ? repo->mirror : "../../" MIRROR_NAME, "objects", NULL);
    if (!git_create(repo->mirror, format, NULL, true, error) ||
        !git_create(repo->drafts, format, objects, !own_drafts, error))
        return NULL;
    /* Borrowed history ends where the mirror's does. Git takes a dangling link for no file. */
    g_autofree char *shallow = g_build_filename(repo->drafts, "shallow", NULL);
    g_autofree char *original =
        g_build_filename(own_drafts ? repo->mirror : "../" MIRROR_NAME, "shallow", NULL);
    if (symlink(original, shallow) < 0 && errno != EEXIST && errno != ENOSPC) {
        fail_errno(error, "cannot write %s", shallow);
        return NULL;
    }
    return g_steal_pointer(&repo);
}

bool repo_claim(Repo *repo)
{
    return flock(repo->in_use, LOCK_EX | LOCK_NB) == 0;
}

/* A fetch with --depth holds this for as long as it runs, so a power cut is apt to leave it. One
 * from this boot may belong to a git that has outlived its engine. */
static void remove_stale_lock(int mirror)
{
    struct timespec uptime;
    struct stat status;
    if (fstatat(mirror, SHALLOW_LOCK, &status, 0) == 0 &&
        clock_gettime(CLOCK_BOOTTIME, &uptime) == 0 && status.st_mtime < time(NULL) - uptime.tv_sec)
        unlinkat(mirror, SHALLOW_LOCK, 0);
}

int repo_lock(const Repo *repo, const Wait *wait, GError **error)
{
    int fd = folder_lock(repo->mirror, wait, error);
    if (fd >= 0)
        remove_stale_lock(fd);
    return fd;
}

bool repo_has_commit(const Repo *repo, const char *commit)
{
    g_autofree char *ref = g_build_filename(repo->mirror, MIRROR_COMMITS, commit, NULL);
    return access(ref, F_OK) == 0;
}

char *repo_shallow(const Repo *repo)
{
    g_autofree char *file = g_build_filename(repo->mirror, "shallow", NULL);
    char *text = NULL;
    g_file_get_contents(file, &text, NULL, NULL);
    return text;
}

bool repo_fetch_local(const Repo *repo, const Git *user, const char *commit, bool with_tags,
                      GError **error)
{
    if (repo_has_commit(repo, commit))
        return true;
    auto_close int lock = repo_lock(repo, user->wait, error);
    bool is_partial;
    if (lock < 0 || !history_is_partial(user, &is_partial, error))
        return false;

    /* With the user's settings, which say whose repositories they trust. */
    Git git = {.variables = user->variables, .git_dir = repo->mirror, .wait = user->wait};
    g_autofree char *refspec = g_strdup_printf("%1$s:" MIRROR_COMMITS "%1$s", commit);
    g_autoptr(GError) cause = NULL;
    git_run(&git,
            STRV("-c", "protocol.file.allow=always", "-c", "protocol.version=2", "-c",
                 "fetch.fsckObjects=false", MIRROR_FETCH,
                 is_partial ? "--depth=1" : "--update-shallow", user->work_tree, refspec,
                 with_tags ? NULL : "--no-tags"),
            NULL, &cause);
    /* It also fails over a tag that clashes with an old one, which we can do without. */
    if (!cause || repo_has_commit(repo, commit))
        return true;
    if (!is_partial || !error_is(cause, ERROR_FAILED))
        return fail_with(error, &cause);
    return fail(error, ERROR_FAILED,
                "%s is a partial clone that lacks some files of this commit. "
                "Fetch them with `git archive %.12s > /dev/null`",
                user->work_tree, commit);
}

bool repo_import(const Repo *repo, const Capture *capture, const Wait *wait, GError **error)
{
    Git git = repo_git(repo, wait);
    return (!capture->head ||
            repo_fetch_local(repo, &capture->worktree->git, capture->head, true, error)) &&
           (!capture->pack || git_run(&git, STRV("index-pack", "--stdin"),
                                      &(GitIo){.input_file = capture->pack}, error));
}

const char *repo_empty_tree(const Repo *repo)
{
    return g_str_equal(repo->format, "sha1")
               ? "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
               : "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321";
}

char *repo_first_commit(const Repo *repo, const char *tree, const Wait *wait, GError **error)
{
    Git git = repo_git(repo, wait);
    return git_line(&git, STRV("commit-tree", "-m", "The folder as Paddock found it", tree), NULL,
                    error);
}

char *repo_empty_commit(const Repo *repo, const Wait *wait, GError **error)
{
    Git git = {.git_dir = repo->mirror, .wait = wait};
    auto_close int lock = repo_lock(repo, wait, error);
    g_autofree char *tree = lock >= 0 ? git_line(&git, STRV("mktree"), NULL, error) : NULL;
    g_autofree char *commit =
        tree ? git_line(&git, STRV("commit-tree", "-m", "The remote was empty", tree), NULL, error)
             : NULL;
    g_autofree char *ref = g_strconcat(MIRROR_COMMITS, commit, NULL);
    return commit && git_run(&git, STRV("update-ref", ref, commit), NULL, error)
               ? g_steal_pointer(&commit)
               : NULL;
}

/* The mirror's ref has the very bytes that the pin needs, and git never writes into a ref. This
 * needs no sync, since the workspace's row keeps such a commit too. */
static bool pin_as_in_mirror(const Repo *repo, const char *workspace_id, const char *commit,
                             GError **error)
{
    g_autofree char *ref = g_build_filename(repo->mirror, MIRROR_COMMITS, commit, NULL);
    g_autofree char *pins = g_build_filename(repo->drafts, "refs/pins", workspace_id, NULL);
    g_autofree char *pin = g_build_filename(pins, commit, NULL);
    return folder_make(pins, error) &&
           (link(ref, pin) == 0 || errno == EEXIST || fail_errno(error, "cannot write %s", pin));
}

/* Git syncs a ref's content but not its name, and `gc` would prune what a lost pin stood for. */
static bool sync_pins(const Repo *repo, const char *workspace_id, GError **error)
{
    for (const char *const *name = STRV(workspace_id, "."); *name; name++) {
        g_autofree char *path = g_build_filename(repo->drafts, "refs/pins", *name, NULL);
        auto_close int fd = folder_open(path, error);
        if (fd < 0)
            return false;
        if (fsync(fd) < 0)
            return fail_errno(error, "cannot write %s", path);
    }
    return true;
}

bool repo_pin_all(const Repo *repo, const char *workspace_id, const char *const *objects,
                  const Wait *wait, GError **error)
{
    Git git = repo_git(repo, wait);
    g_autoptr(GString) script = g_string_new(NULL);
    for (; *objects; objects++) {
        if (repo_has_commit(repo, *objects)) {
            if (!pin_as_in_mirror(repo, workspace_id, *objects, error))
                return false;
        } else if (!g_strv_contains(objects + 1, *objects)) {
            g_string_append_printf(script, "update refs/pins/%1$s/%2$s %2$s\n", workspace_id,
                                   *objects);
        }
    }
    return !script->len ||
           (git_run(&git, STRV("update-ref", "--stdin"), &(GitIo){.input = script}, error) &&
            sync_pins(repo, workspace_id, error));
}

bool repo_pin(const Repo *repo, const char *workspace_id, const char *object, const Wait *wait,
              GError **error)
{
    return repo_pin_all(repo, workspace_id, STRV(object), wait, error);
}

bool repo_is_pinned(const Repo *repo, const char *workspace_id, const char *object)
{
    g_autofree char *ref = g_build_filename(repo->drafts, "refs/pins", workspace_id, object, NULL);
    return access(ref, F_OK) == 0;
}

void repo_unpin(const Repo *repo, const char *workspace_id, const char *object)
{
    g_autofree char *ref = g_build_filename(repo->drafts, "refs/pins", workspace_id, object, NULL);
    unlink(ref);
}

void repo_unpin_all(const Repo *repo, const char *workspace_id)
{
    /* Refs here are never packed, and this works on a full disk, where git would not. */
    g_autofree char *pins = g_build_filename(repo->drafts, "refs/pins", workspace_id, NULL);
    folder_remove(pins, NULL);
}

bool repo_copy_pins(const Repo *repo, const char *from_id, const char *to_id, const Wait *wait,
                    GError **error)
{
    Git git = repo_git(repo, wait);
    g_autofree char *pins = g_strconcat("refs/pins/", from_id, NULL);
    g_autofree char *lines =
        git_line(&git, STRV("for-each-ref", "--format=%(objectname)", pins), NULL, error);
    /* One may come twice: as a commit that was pushed, and as the base that it has become. */
    g_auto(GStrv) objects = lines ? g_strsplit(lines, "\n", 0) : NULL;
    return objects && repo_pin_all(repo, to_id, (const char *const *)objects, wait, error);
}

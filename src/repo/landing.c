#include "repo/landing.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "repo/trees.h"
#include "wire/scope.h"
#include "wire/tree.h"

static bool is_file(const struct stat *status)
{
    return S_ISREG(status->st_mode) || S_ISLNK(status->st_mode);
}

GHashTable *landing_survey(int root, GHashTable *paths, GError **error)
{
    g_autoptr(GHashTable) found = string_map_new();
    g_autoptr(GPtrArray) sorted = string_set_sorted(paths);
    for (guint i = 0; i < sorted->len; i++) {
        const char *path = sorted->pdata[i];
        struct stat status;
        if (!path_status(root, path, &status)) {
            fail_errno(error, "nothing was applied: cannot read %s", path);
            return NULL;
        }
        g_hash_table_insert(found, g_strdup(path),
                            is_file(&status) ? g_memdup2(&status, sizeof status) : NULL);
    }
    return g_steal_pointer(&found);
}

static VisitResult visit_if_leaving(void *leaving, const TreeNode *node)
{
    if (node->folder >= 0 || (leaving && g_hash_table_contains(leaving, node->path)))
        return VISIT_CONTINUE;
    errno = node->error ? node->error : EEXIST;
    return VISIT_FAIL;
}

/* Whether all that is at or under `path` is a folder, or in the set `leaving`, which may be NULL.
 * If something else is, errno is EEXIST. */
static bool is_dispensable(int root, const char *path, GHashTable *leaving)
{
    auto_close int parent = tree_open_parent(root, path, PARENTS_EXIST);
    return parent >= 0 && tree_walk(parent, path_leaf(path), path, visit_if_leaving, leaving);
}

/* Adds what keeps a new file from being made at `path`. */
static bool find_obstacle(int root, const char *path, GHashTable *leaving, GHashTable *obstacles)
{
    struct stat status;
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
        g_autofree char *above = g_strndup(path, (size_t)(slash - path));
        if (!path_status(root, above, &status))
            return false;
        if (status.st_mode && !S_ISDIR(status.st_mode) && !g_hash_table_contains(leaving, above))
            g_hash_table_add(obstacles, g_steal_pointer(&above));
    }
    if (!path_status(root, path, &status))
        return false;
    if (!status.st_mode || is_dispensable(root, path, leaving))
        return true;
    if (errno != EEXIST)
        return false;
    g_hash_table_add(obstacles, g_strdup(path));
    return true;
}

GPtrArray *landing_obstacles(int root, const GPtrArray *changes, GError **error)
{
    g_autoptr(GHashTable) leaving = string_set_new(), obstacles = string_set_new();
    for (guint i = 0; i < changes->len; i++) {
        const Change *change = changes->pdata[i];
        if (change->status == 'D')
            g_hash_table_add(leaving, g_strdup(change->path));
    }
    for (guint i = 0; i < changes->len; i++) {
        const Change *change = changes->pdata[i];
        if (change->status == 'A' && !find_obstacle(root, change->path, leaving, obstacles)) {
            fail_errno(error, "nothing was applied: cannot read %s", change->path);
            return NULL;
        }
    }
    return string_set_sorted(obstacles);
}

typedef struct {
    Intent *intent;
    GHashTable *found;
    mode_t umask;
    GHashTable *folders; /* Above new files: those that have been planned for. */
} Landing;

/* So that root, applying to somebody's checkout, leaves it theirs. Others may not, and need not. */
static void take_owner(int parent, const char *name, const struct stat *model)
{
    if (fchownat(parent, name, model->st_uid, model->st_gid, AT_SYMLINK_NOFOLLOW) < 0)
        return;
}

/* A file keeps the permissions it had, such as 0600, but for what the draft says of execution. */
static mode_t mode_for(const Landing *landing, const Change *change, const struct stat *old)
{
    bool executable = change->after.mode == MODE_EXECUTABLE;
    if (!S_ISREG(old->st_mode))
        return (executable ? 0777 : 0666) & ~landing->umask;
    mode_t mode = old->st_mode & 0777;
    if (change->after.mode == change->before.mode)
        return mode;
    return executable ? mode | (mode & 0444) >> 2 : mode & ~0111U;
}

static bool finish_file(const Landing *landing, const Change *change, struct stat *ret_fresh)
{
    const Intent *intent = landing->intent;
    g_autofree char *staged = g_build_filename(STAGED_FILES, change->path, NULL);
    auto_close int parent = tree_open_parent(intent->staging, staged, PARENTS_EXIST);
    struct stat top;
    const struct stat *old = g_hash_table_lookup(landing->found, change->path);
    if (parent < 0 || fstatat(parent, path_leaf(staged), ret_fresh, AT_SYMLINK_NOFOLLOW) < 0 ||
        fstat(intent->root, &top) < 0)
        return false;
    old = old ? old : &top;
    take_owner(parent, path_leaf(staged), old);
    if (!S_ISREG(ret_fresh->st_mode))
        return true;
    /* Synced, because the draft may be removed as soon as it counts as applied. */
    auto_close int fd = openat(parent, path_leaf(staged), O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    return fd >= 0 && (fchmod(fd, mode_for(landing, change, old)) == 0 || errno == EPERM) &&
           fsync(fd) == 0 && fstat(fd, ret_fresh) == 0;
}

static bool plan_removal(const Landing *landing, const Change *change)
{
    if (change->status == 'D')
        intent_add(landing->intent, DEED_REMOVE, change->path, NULL);
    return true;
}

/* Makes the folders above a new file, and removes one that is in its place. By then that has only
 * empty folders left. */
static bool plan_room(const Landing *landing, const Change *change)
{
    const char *path = change->path;
    struct stat status;
    if (change->status != 'A')
        return true;
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
        char *above = g_strndup(path, (size_t)(slash - path));
        if (!g_hash_table_add(landing->folders, above))
            continue;
        if (!path_status(landing->intent->root, above, &status))
            return false;
        if (!S_ISDIR(status.st_mode))
            intent_add(landing->intent, DEED_FOLDER, above, NULL);
    }
    if (!path_status(landing->intent->root, path, &status))
        return false;
    if (S_ISDIR(status.st_mode))
        intent_add(landing->intent, DEED_REMOVE, path, NULL);
    return true;
}

static bool plan_file(const Landing *landing, const Change *change)
{
    struct stat fresh;
    if (change->status == 'D')
        return true;
    if (!finish_file(landing, change, &fresh))
        return false;
    intent_add(landing->intent, change->status == 'A' ? DEED_ADD : DEED_REPLACE, change->path,
               &fresh);
    return true;
}

static bool plan(const Landing *landing, const GPtrArray *changes, GError **error)
{
    static bool (*const passes[])(const Landing *, const Change *) = {plan_removal, plan_room,
                                                                      plan_file};
    for (size_t pass = 0; pass < COUNT(passes); pass++)
        for (guint i = 0; i < changes->len; i++)
            if (!passes[pass](landing, changes->pdata[i]))
                return fail_errno(error, "cannot write %s", ((Change *)changes->pdata[i])->path);
    return true;
}

static bool make_folder(const Landing *landing, const Step *step)
{
    const Intent *intent = landing->intent;
    auto_close int parent = tree_open_parent(intent->root, step->path, PARENTS_EXIST);
    struct stat above;
    if (parent < 0 || fstat(parent, &above) < 0)
        return false;
    const char *name = path_leaf(step->path);
    if (mkdirat(parent, name, 0700) < 0)
        return errno == EEXIST;
    mode_t mode = (0777 & ~landing->umask) | (above.st_mode & S_ISGID);
    take_owner(parent, name, &above);
    return fchmodat(parent, name, mode, AT_SYMLINK_NOFOLLOW) == 0 || errno == EPERM ||
           errno == ENOTSUP;
}

/* `then` may be NULL, for no file. If they differ, errno is EEXIST. */
static bool is_same_file(const struct stat *then, const struct stat *now)
{
    g_autofree char *before = then ? file_stamp(then) : NULL;
    g_autofree char *after = is_file(now) ? file_stamp(now) : NULL;
    return g_strcmp0(before, after) == 0 || refuse(EEXIST);
}

static bool is_as_found(const Landing *landing, const char *path)
{
    struct stat now;
    return path_status(landing->intent->root, path, &now) &&
           is_same_file(g_hash_table_lookup(landing->found, path), &now);
}

/* The user can save up to the moment of the rename, so what it has moved from `path` to `staged` is
 * looked at again. Not by its inode, which overlayfs may change when it copies a file up. */
static bool was_as_found(const Landing *landing, const char *path, const char *staged)
{
    const struct stat *then = g_hash_table_lookup(landing->found, path);
    struct stat now;
    if (!then)
        return is_dispensable(landing->intent->staging, staged, NULL);
    if (!path_status(landing->intent->staging, staged, &now))
        return false;
    now.st_ino = then->st_ino;
    return is_same_file(then, &now);
}

static bool set_aside(const Landing *landing, const Step *step)
{
    return intent_move_out(landing->intent, step->path, step->aside) &&
           was_as_found(landing, step->path, step->aside);
}

/* Network file systems lack this flag and the exchange, and say so with EINVAL. */
static bool put_in(const Landing *landing, const Step *step, const char *staged)
{
    return intent_move_in(landing->intent, staged, step->path, RENAME_NOREPLACE) ||
           (errno == EINVAL && intent_move_in(landing->intent, staged, step->path, 0));
}

/* An exchange leaves no moment without the file. */
static bool replace(const Landing *landing, const Step *step, const char *staged)
{
    if (intent_move_in(landing->intent, staged, step->path, RENAME_EXCHANGE))
        return was_as_found(landing, step->path, staged);
    return errno == EINVAL && set_aside(landing, step) && put_in(landing, step, staged);
}

/* EEXIST means that the user has changed something there. */
static bool take_step(const Landing *landing, const Step *step)
{
    if (step->deed == DEED_FOLDER)
        return make_folder(landing, step);
    if (!is_as_found(landing, step->path))
        return false;
    if (step->deed == DEED_REMOVE)
        return set_aside(landing, step);
    g_autofree char *staged = g_build_filename(STAGED_FILES, step->path, NULL);
    return step->deed == DEED_ADD ? put_in(landing, step, staged) : replace(landing, step, staged);
}

static bool take_steps(const Landing *landing, GError **error)
{
    const GPtrArray *steps = landing->intent->steps;
    for (guint i = 0; i < steps->len; i++) {
        const Step *step = steps->pdata[i];
        if (take_step(landing, step))
            continue;
        return errno == EEXIST
                   ? fail(error, ERROR_CONFLICT, "%s changed meanwhile. Try again", step->path)
                   : fail_errno(error, "cannot write %s", step->path);
    }
    return true;
}

bool landing_perform(Intent *intent, GHashTable *found, const GPtrArray *changes, mode_t umask,
                     GError **error)
{
    g_autoptr(GHashTable) folders = string_set_new();
    Landing landing = {intent, found, umask, folders};
    if (!plan(&landing, changes, error) || !intent_declare(intent, error))
        return fail_prefix(error, "nothing was applied");
    if (take_steps(&landing, error) && intent_conclude(intent, error))
        return true;
    if (intent->is_done)
        return fail_prefix(error, "the draft was applied, but that could not be recorded");
    if (intent_take_back(intent, NULL))
        return fail_prefix(error, "nothing was applied");
    return fail_prefix(error,
                       "the draft was applied only in part, which the next `paddock apply` puts "
                       "right from %s",
                       intent->staging_folder);
}

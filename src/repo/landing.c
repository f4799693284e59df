#include "repo/landing.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "repo/trees.h"
#include "wire/scope.h"
#include "wire/tree.h"

static bool status_of(int root, const char *path, struct stat *ret)
{
    auto_close int parent = tree_open_parent(root, path, PARENTS_EXIST);
    return parent >= 0 && fstatat(parent, path_leaf(path), ret, AT_SYMLINK_NOFOLLOW) == 0;
}

static struct stat *status_of_file(int root, const char *path)
{
    struct stat status;
    bool is_file =
        status_of(root, path, &status) && (S_ISREG(status.st_mode) || S_ISLNK(status.st_mode));
    return is_file ? g_memdup2(&status, sizeof status) : NULL;
}

GHashTable *landing_survey(int root, GHashTable *paths)
{
    GHashTable *found = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    GHashTableIter each;
    g_hash_table_iter_init(&each, paths);
    for (void *path; g_hash_table_iter_next(&each, &path, NULL);)
        g_hash_table_insert(found, g_strdup(path), status_of_file(root, path));
    return found;
}

static VisitResult visit_if_leaving(void *leaving, const TreeNode *node)
{
    return node->folder >= 0 || g_hash_table_contains(leaving, node->path) ? VISIT_CONTINUE
                                                                           : VISIT_FAIL;
}

/* What keeps a new file from being made at `path`, or NULL. */
static char *obstacle_to(int root, const char *path, GHashTable *leaving)
{
    struct stat status;
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
        g_autofree char *above = g_strndup(path, (size_t)(slash - path));
        if (!status_of(root, above, &status) || g_hash_table_contains(leaving, above))
            return NULL;
        if (!S_ISDIR(status.st_mode))
            return g_steal_pointer(&above);
    }
    auto_close int parent = tree_open_parent(root, path, PARENTS_EXIST);
    if (!status_of(root, path, &status) ||
        tree_walk(parent, path_leaf(path), path, visit_if_leaving, leaving))
        return NULL;
    return g_strdup(path);
}

GHashTable *landing_obstacles(int root, const GPtrArray *changes)
{
    g_autoptr(GHashTable) leaving = string_set_new();
    for (guint i = 0; i < changes->len; i++)
        if (((Change *)changes->pdata[i])->status == 'D')
            g_hash_table_add(leaving, g_strdup(((Change *)changes->pdata[i])->path));
    GHashTable *obstacles = string_set_new();
    for (guint i = 0; i < changes->len; i++) {
        const Change *change = changes->pdata[i];
        char *obstacle = change->status == 'A' ? obstacle_to(root, change->path, leaving) : NULL;
        if (obstacle)
            g_hash_table_add(obstacles, obstacle);
    }
    return obstacles;
}

typedef enum { MADE_FOLDER, MOVED_OUT, MOVED_IN, EXCHANGED } Deed;

typedef struct {
    Deed deed;
    char *path, *staged;
} Step;

typedef struct {
    int root, staging;
    GHashTable *found;
    mode_t umask;
    GArray *steps; /* What has been done, to be undone in reverse. */
} Landing;

static void step_clear(void *data)
{
    g_free(((Step *)data)->path);
    g_free(((Step *)data)->staged);
}

static bool act(const Landing *landing, Deed deed, const char *path, const char *staged)
{
    auto_close int home = tree_open_parent(landing->root, path, PARENTS_EXIST);
    auto_close int away = tree_open_parent(landing->staging, staged, PARENTS_EXIST);
    if (home < 0 || away < 0)
        return false;
    if (deed == MOVED_OUT)
        return renameat(home, path_leaf(path), away, path_leaf(staged)) == 0;
    return renameat2(away, path_leaf(staged), home, path_leaf(path),
                     deed == EXCHANGED ? RENAME_EXCHANGE : 0) == 0;
}

static bool record(Landing *landing, Deed deed, const char *path, const char *staged)
{
    Step step = {deed, g_strdup(path), g_strdup(staged)};
    g_array_append_val(landing->steps, step);
    return true;
}

static bool move(Landing *landing, Deed deed, const char *path, const char *staged)
{
    return act(landing, deed, path, staged) && record(landing, deed, path, staged);
}

static bool move_out(Landing *landing, const char *path)
{
    g_autofree char *staged = g_strdup_printf("old-%u", landing->steps->len);
    return move(landing, MOVED_OUT, path, staged);
}

static void undo(const Landing *landing)
{
    static const Deed reverse[] = {
        [MOVED_OUT] = MOVED_IN, [MOVED_IN] = MOVED_OUT, [EXCHANGED] = EXCHANGED};
    for (guint i = landing->steps->len; i-- > 0;) {
        const Step *step = &g_array_index(landing->steps, Step, i);
        auto_close int parent = tree_open_parent(landing->root, step->path, PARENTS_EXIST);
        if (step->deed == MADE_FOLDER)
            unlinkat(parent, path_leaf(step->path), AT_REMOVEDIR);
        else
            act(landing, reverse[step->deed], step->path, step->staged);
    }
}

/* So that root, applying to somebody's checkout, leaves it theirs. Others may not, and need not. */
static void take_owner(int parent, const char *name, const struct stat *model)
{
    if (fchownat(parent, name, model->st_uid, model->st_gid, AT_SYMLINK_NOFOLLOW) < 0)
        return;
}

static bool make_parents(Landing *landing, const char *path)
{
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
        g_autofree char *above = g_strndup(path, (size_t)(slash - path));
        auto_close int parent = tree_open_parent(landing->root, above, PARENTS_EXIST);
        struct stat status;
        if (parent < 0 || fstat(parent, &status) < 0)
            return false;
        if (mkdirat(parent, path_leaf(above), 0700) == 0) {
            record(landing, MADE_FOLDER, above, NULL);
            take_owner(parent, path_leaf(above), &status);
            fchmodat(parent, path_leaf(above),
                     (0777 & ~landing->umask) | (status.st_mode & S_ISGID), AT_SYMLINK_NOFOLLOW);
        } else if (errno != EEXIST) {
            return false;
        }
    }
    return true;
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

static bool finish_file(const Landing *landing, const Change *change, const char *staged)
{
    struct stat old, fresh;
    auto_close int parent = tree_open_parent(landing->staging, staged, PARENTS_EXIST);
    if (!status_of(landing->staging, staged, &fresh) ||
        (!status_of(landing->root, change->path, &old) && fstat(landing->root, &old) < 0))
        return false;
    take_owner(parent, path_leaf(staged), &old);
    if (!S_ISREG(fresh.st_mode))
        return true;
    /* Synced, because the draft may be removed as soon as it counts as applied. */
    auto_close int fd = openat(parent, path_leaf(staged), O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    return fd >= 0 && (fchmod(fd, mode_for(landing, change, &old)) == 0 || errno == EPERM) &&
           fsync(fd) == 0;
}

static bool place(Landing *landing, const Change *change, const char *staged)
{
    struct stat old;
    if (!status_of(landing->root, change->path, &old))
        return make_parents(landing, change->path) && move(landing, MOVED_IN, change->path, staged);
    /* An exchange leaves no moment without the file. Network file systems lack it. */
    return move(landing, EXCHANGED, change->path, staged) ||
           (errno == EINVAL && move_out(landing, change->path) &&
            move(landing, MOVED_IN, change->path, staged));
}

static bool is_as_found(const Landing *landing, const char *path)
{
    const struct stat *then = g_hash_table_lookup(landing->found, path);
    g_autofree struct stat *now = status_of_file(landing->root, path);
    bool is_same = then && now ? then->st_ino == now->st_ino && then->st_size == now->st_size &&
                                     then->st_mtim.tv_sec == now->st_mtim.tv_sec &&
                                     then->st_mtim.tv_nsec == now->st_mtim.tv_nsec
                               : then == now;
    return is_same || refuse(ESTALE);
}

typedef enum { FINISH, REMOVE, PLACE, PRUNE } Pass;

static bool run_pass(Landing *landing, Pass pass, const Change *change)
{
    g_autofree char *staged = g_build_filename(LANDING_FILES, change->path, NULL);
    if (change->status == 'D' && pass == PRUNE)
        tree_prune(landing->root, change->path);
    if (change->status == 'D')
        return pass != REMOVE ||
               (is_as_found(landing, change->path) && move_out(landing, change->path));
    if (pass == FINISH)
        return finish_file(landing, change, staged);
    return pass != PLACE || (is_as_found(landing, change->path) && place(landing, change, staged));
}

bool landing_perform(int root, int staging, GHashTable *found, const GPtrArray *changes,
                     mode_t umask, GError **error)
{
    g_autoptr(GArray) steps = g_array_new(FALSE, FALSE, sizeof(Step));
    g_array_set_clear_func(steps, step_clear);
    Landing landing = {root, staging, found, umask, steps};
    for (Pass pass = FINISH; pass <= PRUNE; pass++) {
        for (guint i = 0; i < changes->len; i++) {
            const Change *change = changes->pdata[i];
            if (run_pass(&landing, pass, change))
                continue;
            if (errno == ESTALE)
                fail(error, ERROR_CONFLICT,
                     "nothing was applied, because %s changed meanwhile. Try again", change->path);
            else
                fail_errno(error, "nothing was applied: cannot write %s", change->path);
            undo(&landing);
            return false;
        }
    }
    return true;
}

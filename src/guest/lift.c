#include "guest/lift.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "wire/scope.h"
#include "wire/tree.h"

#define OPEN_FOLDER (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

/* Beside the folder that is being lifted. There is one lift at a time. */
#define ASIDE ".paddock-lifting"
/* A link to that folder, for as long as a part of it may be aside. It outlasts the processes. */
#define RECORD "/var/tmp/.paddock-lift"
/* Something else may be adding to a folder while we empty it. */
#define PASSES_MAX 16

static bool own_rename(int from, const char *name, int to, const char *new_name, unsigned flags)
{
    return syscall(SYS_renameat2, from, name, to, new_name, flags, LIFT_OWN_RENAME) == 0;
}

/* A change of nothing is still a change to overlayfs. */
static bool copy_up(int parent, const char *name)
{
    return fchownat(parent, name, (uid_t)-1, (gid_t)-1, AT_SYMLINK_NOFOLLOW) == 0;
}

/* Once copied up, such a folder is a merged one, and those show a link count of 1. So does every
 * folder on btrfs. */
bool lift_may_be_needed(int parent, const char *name)
{
    auto_close int folder = openat(parent, name, O_PATH | OPEN_FOLDER);
    struct statfs kind;
    struct stat status;
    return folder >= 0 && fstatfs(folder, &kind) == 0 && kind.f_type == OVERLAYFS_SUPER_MAGIC &&
           copy_up(parent, name) && fstat(folder, &status) == 0 && status.st_nlink == 1;
}

/* Onto a folder that is not empty, a rename fails either way, and EXDEV comes first. */
static bool is_needed(int parent, const char *name)
{
    bool is_refused = mkdirat(parent, ASIDE, 0700) == 0 &&
                      mkdirat(parent, ASIDE "/filler", 0700) == 0 &&
                      !own_rename(parent, name, parent, ASIDE, 0) && errno == EXDEV;
    unlinkat(parent, ASIDE "/filler", AT_REMOVEDIR);
    unlinkat(parent, ASIDE, AT_REMOVEDIR);
    return is_refused;
}

static VisitResult visit_to_copy_up(void *data, const TreeNode *node)
{
    struct statx about;
    if (statx(node->parent, node->name, AT_SYMLINK_NOFOLLOW, 0, &about) == 0 &&
        about.stx_attributes & STATX_ATTR_MOUNT_ROOT)
        errno = EBUSY;
    else if (node->error)
        errno = node->error;
    else if (copy_up(node->parent, node->name) || errno == ENOENT)
        return VISIT_CONTINUE;
    return VISIT_FAIL;
}

static bool move(int from, const char *name, int to, const char *new_name);

static bool move_contents(DIR *source, int target)
{
    rewinddir(source);
    for (const struct dirent *entry; (entry = readdir(source));)
        if (path_is_plain(entry->d_name) &&
            !move(dirfd(source), entry->d_name, target, entry->d_name) && errno != ENOENT)
            return false;
    return true;
}

/* Renames what can be renamed, and otherwise moves a folder entry by entry, into any that is
 * there. So it also serves to undo itself. */
static bool move(int from, const char *name, int to, const char *new_name)
{
    struct stat status;
    if (own_rename(from, name, to, new_name, RENAME_NOREPLACE))
        return true;
    if (fstatat(from, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    /* A file that is there already was written by its path meanwhile, and is the later one. */
    if (!S_ISDIR(status.st_mode))
        return errno == EEXIST && own_rename(from, name, to, new_name, 0);
    if (mkdirat(to, new_name, 0700) < 0 && errno != EEXIST)
        return false;
    auto_close int target = openat(to, new_name, OPEN_FOLDER);
    auto_closedir DIR *source = fdopendir(openat(from, name, OPEN_FOLDER));
    if (target < 0 || !source || fchmod(dirfd(source), (status.st_mode & 0777) | 0700) < 0)
        return false;
    for (int pass = 0; !move_contents(source, target) || unlinkat(from, name, AT_REMOVEDIR) < 0;
         pass++)
        if (errno != ENOTEMPTY || pass == PASSES_MAX)
            return false;
    fchmod(target, status.st_mode & 07777);
    futimens(target, (struct timespec[]){status.st_atim, status.st_mtim});
    return true;
}

static void put_back(void)
{
    char path[PATH_MAX] = {0};
    if (readlink(RECORD, path, sizeof path - 1) <= 0 || path[0] != '/')
        return;
    char *name = (char *)path_leaf(path);
    name[-1] = '\0';
    auto_close int parent = open(*path ? path : "/", OPEN_FOLDER);
    move(parent, ASIDE, parent, name);
    unlink(RECORD);
}

/* On a folder that is always there, and that nothing else has a reason to lock. It must be this
 * sandbox's alone: a lock on a file of the host's would be shared with every other sandbox. */
static int take_turn(void)
{
    int lock = open("/proc", OPEN_FOLDER);
    flock(lock, LOCK_EX);
    put_back();
    return lock;
}

void lift_recover(void)
{
    auto_close int lock = take_turn();
}

static bool leave_record(int parent, const char *name)
{
    char link[64], folder[PATH_MAX] = {0}, path[PATH_MAX + NAME_MAX + 1];
    snprintf(link, sizeof link, "/proc/self/fd/%d", parent);
    if (readlink(link, folder, sizeof folder - 1) < 0)
        return false;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return symlink(path, RECORD) == 0;
}

bool lift_folder(int parent, const char *name)
{
    auto_close int lock = take_turn();
    if (!is_needed(parent, name))
        return true;
    /* All that takes time or room happens first, while nothing has moved. */
    if (!tree_walk(parent, name, "top", visit_to_copy_up, NULL) || !leave_record(parent, name))
        return false;
    bool has_moved = move(parent, name, parent, ASIDE);
    put_back();
    return has_moved;
}

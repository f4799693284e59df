#include "guest/lift.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "wire/io.h"
#include "wire/scope.h"
#include "wire/tree.h"

#define OPEN_FOLDER (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

static bool own_rename(int from, const char *name, int to, const char *new_name)
{
    return syscall(SYS_renameat2, from, name, to, new_name, RENAME_NOREPLACE, LIFT_OWN_RENAME) == 0;
}

/* A change of nothing is still a change to overlayfs. */
static bool copy_up(int parent, const char *name)
{
    return fchownat(parent, name, (uid_t)-1, (gid_t)-1, AT_SYMLINK_NOFOLLOW) == 0;
}

/* Once copied up, such a folder is a merged one, and those show a link count of 1. */
bool lift_is_needed(int parent, const char *name)
{
    auto_close int folder = openat(parent, name, O_PATH | OPEN_FOLDER);
    struct statfs kind;
    struct stat status;
    return folder >= 0 && fstatfs(folder, &kind) == 0 && kind.f_type == OVERLAYFS_SUPER_MAGIC &&
           copy_up(parent, name) && fstat(folder, &status) == 0 && status.st_nlink == 1;
}

/* A mount in the way fails here too, with EROFS or by its device. */
static Visit visit_to_copy_up(void *data, const TreeNode *node)
{
    struct statx about;
    bool is_plain = !node->error &&
                    statx(node->parent, node->name, AT_SYMLINK_NOFOLLOW, 0, &about) == 0 &&
                    !(about.stx_attributes & STATX_ATTR_MOUNT_ROOT);
    return is_plain && copy_up(node->parent, node->name) ? VISIT_CONTINUE : VISIT_FAIL;
}

static bool move(int from, const char *name, int to, const char *new_name);

static bool move_contents(DIR *source, int target)
{
    for (const struct dirent *entry; (entry = readdir(source));)
        if (path_is_plain(entry->d_name) &&
            !move(dirfd(source), entry->d_name, target, entry->d_name))
            return false;
    return true;
}

/* Renames what can be renamed, and otherwise moves a folder entry by entry, into any that is
 * there. So it also serves to undo itself. */
static bool move(int from, const char *name, int to, const char *new_name)
{
    struct stat status;
    if (own_rename(from, name, to, new_name))
        return true;
    if (fstatat(from, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISDIR(status.st_mode) ||
        (mkdirat(to, new_name, 0700) < 0 && errno != EEXIST))
        return false;
    auto_close int target = openat(to, new_name, OPEN_FOLDER);
    auto_closedir DIR *source = fdopendir(openat(from, name, OPEN_FOLDER));
    if (target < 0 || !source || fchmod(dirfd(source), (status.st_mode & 0777) | 0700) < 0 ||
        !move_contents(source, target) || unlinkat(from, name, AT_REMOVEDIR) < 0)
        return false;
    fchmod(target, status.st_mode & 07777);
    futimens(target, (struct timespec[]){status.st_atim, status.st_mtim});
    return true;
}

bool lift_folder(int parent, const char *name)
{
    char aside[64];
    snprintf(aside, sizeof aside, ".paddock-%d-%lld", getpid(), (long long)now_ms());
    /* All that takes time or room happens first, while nothing has moved. */
    if (!tree_walk(parent, name, "top", visit_to_copy_up, NULL))
        return false;
    bool has_moved = move(parent, name, parent, aside);
    return move(parent, aside, parent, name) && has_moved;
}

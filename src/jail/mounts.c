#include "jail/mounts.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "jail/check.h"
#include "jail/ids.h"
#include "wire/scope.h"
#include "wire/tree.h"

int open_folder(int parent, const char *path)
{
    return check(openat(parent, path, O_PATH | O_DIRECTORY | O_CLOEXEC), STAGE_MOUNTS, "open",
                 path);
}

static int open_without_links(const char *path, unsigned flags)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC | flags, .resolve = RESOLVE_NO_SYMLINKS};
    return (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
}

/* Private, or a later mount on the host would appear inside, and writable. */
static void set_attributes(int mount, unsigned flags, uint64_t attributes, const char *name)
{
    struct mount_attr change = {.attr_set = attributes, .propagation = MS_PRIVATE};
    check(mount_setattr(mount, "", AT_EMPTY_PATH | flags, &change, sizeof change), STAGE_MOUNTS,
          "restrict", name);
}

void mount_restrict(int mount, uint64_t attributes, const char *name)
{
    set_attributes(mount, 0, attributes, name);
}

int mount_copy(int folder, const char *path, uint64_t attributes)
{
    int mount =
        open_tree(folder, path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE | AT_EMPTY_PATH);
    if (mount >= 0)
        set_attributes(mount, AT_RECURSIVE, attributes, path);
    return mount;
}

int mount_share(const Step *step)
{
    /* The source is a real path, so a link on it is new, and may be a sandbox's work. */
    auto_close int source =
        check(open_without_links(step->source, 0), STAGE_SHARES, "open", step->source);
    return check(mount_copy(source, "", step->kind == MOUNT_SHARE ? READ_ONLY : WRITABLE),
                 STAGE_SHARES, "bind", step->source);
}

void mount_lend(int mount, const Plan *plan)
{
    struct stat status;
    if (fstat(mount, &status) < 0 || status.st_uid == plan->uid)
        return;
    auto_close int namespace =
        ids_namespace((Ids){status.st_uid, status.st_gid}, (Ids){plan->uid, plan->gid});
    struct mount_attr change = {.attr_set = MOUNT_ATTR_IDMAP, .userns_fd = (uint64_t) namespace};
    /* Where the file system cannot do this, the sandbox is there what any other user is. */
    mount_setattr(mount, "", AT_EMPTY_PATH, &change, sizeof change);
}

static int make_node(const char *path, mode_t type, const char *link)
{
    if (link)
        return symlink(link, path);
    return type == S_IFDIR ? mkdir(path, 0755) : mknod(path, S_IFREG | 0644, 0);
}

/* A sandbox must not be able to lock its owner out by leaving something where a --mount goes. */
static bool may_be_moved(const char *target)
{
    const char *const own[] = {SANDBOX_PROJECT "/", SANDBOX_HOME "/", "/var/tmp/"};
    for (size_t i = 0; i < COUNT(own); i++)
        if (path_is_within(target, own[i] + 1))
            return true;
    return false;
}

static int move_aside(const char *target)
{
    char aside[PATH_MAX];
    snprintf(aside, sizeof aside, "%s.in-the-way-%lld", target, (long long)now_ms());
    return rename(target, aside);
}

void point_make(const char *target, mode_t type, const char *link, JailStage stage)
{
    const char *slash = strrchr(target, '/');
    auto_free char *parent = slash ? must(strndup(target, (size_t)(slash - target))) : NULL;
    auto_close int reached = parent ? open_without_links(parent, O_DIRECTORY) : -1;
    if (parent && reached < 0) {
        check(errno == ENOENT || may_be_moved(parent) ? 0 : -1, stage, "reach", target);
        point_make(parent, S_IFDIR, NULL, stage);
    }
    struct stat old;
    if (make_node(target, type, link) == 0)
        return;
    if (errno != EEXIST || lstat(target, &old) < 0)
        jail_fail(stage, "create", target);
    if (link || (!S_ISLNK(old.st_mode) && S_ISDIR(old.st_mode) == (type == S_IFDIR)))
        return;
    /* Elsewhere, it is an image's link such as /etc/resolv.conf. */
    errno = ENOTDIR;
    int cleared = may_be_moved(target)                      ? move_aside(target)
                  : S_ISLNK(old.st_mode) && type != S_IFDIR ? unlink(target)
                                                            : -1;
    check(cleared < 0 ? -1 : make_node(target, type, NULL), stage, "make room for", target);
}

void mount_attach_as_is(int mount, const char *target)
{
    auto_close int point =
        check(open_without_links(target, 0), STAGE_SHARES, "find, in the mount above it,", target);
    check(move_mount(mount, "", point, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH),
          STAGE_SHARES, "mount", target);
}

void mount_attach(int mount, const char *target, JailStage stage)
{
    struct stat status;
    check(mount < 0 ? -1 : fstat(mount, &status), stage, "bind", target);
    point_make(target, status.st_mode & S_IFMT, NULL, stage);
    check(move_mount(mount, "", AT_FDCWD, target, MOVE_MOUNT_F_EMPTY_PATH), stage, "mount", target);
}

void mount_new(const char *type, const char *target, unsigned long flags, const char *options,
               JailStage stage)
{
    point_make(target, S_IFDIR, NULL, STAGE_MOUNTS);
    check(mount(type, target, type, flags, options), stage, "mount", target);
}

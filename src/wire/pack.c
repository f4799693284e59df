#include "wire/pack.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/xattr.h>
#include <time.h>

#include "wire/scope.h"

static bool pack_link(Archive *archive, const TreeNode *node, const char *target, size_t size)
{
    Entry entry = entry_from_status(ENTRY_LINK, node->path, &node->status);
    return archive_put(archive, &entry) && archive_put_chunk(archive, target, size) &&
           archive_put_chunk(archive, NULL, 0);
}

static bool pack_file(Archive *archive, const char *path, int fd, const struct stat *status)
{
    Entry entry = entry_from_status(ENTRY_FILE, path, status);
    if (!archive_put(archive, &entry))
        return false;
    /* Stop at the size it had, or a growing log would never end. */
    ssize_t got = 1;
    for (uint64_t left = entry.size; left && got > 0;) {
        char chunk[64 << 10];
        got = read(fd, chunk, left < sizeof chunk ? left : sizeof chunk);
        if (got > 0 && !archive_put_chunk(archive, chunk, (size_t)got))
            return false;
        left -= got > 0 ? (uint64_t)got : 0;
    }
    int code = errno;
    return archive_put_chunk(archive, NULL, 0) && (got >= 0 || refuse(code));
}

/* Sets `*ret_unreadable` to an errno, and sends nothing, if the node cannot be opened. */
static bool pack_node(Archive *archive, const TreeNode *node, int *ret_unreadable)
{
    if (S_ISLNK(node->status.st_mode)) {
        char target[PATH_MAX];
        ssize_t size = readlinkat(node->parent, node->name, target, sizeof target);
        *ret_unreadable = size < 0 ? errno : 0;
        return size < 0 || pack_link(archive, node, target, (size_t)size);
    }
    struct stat status;
    errno = EINVAL;
    auto_close int fd =
        S_ISREG(node->status.st_mode)
            ? openat(node->parent, node->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)
            : -1;
    bool readable = fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
    *ret_unreadable = readable ? 0 : errno;
    status.st_mode = node->status.st_mode; /* pack_own() may have widened it. */
    return !readable || pack_file(archive, node->path, fd, &status);
}

static VisitResult visit_for_tree(void *data, const TreeNode *node)
{
    Archive *archive = data;
    mode_t mode = node->status.st_mode;
    int unreadable = node->error;
    bool sent = true;
    snprintf(archive->path, sizeof archive->path, "%s", node->path);
    if (node->folder >= 0) {
        Entry entry = entry_from_status(ENTRY_FOLDER, node->path, &node->status);
        sent = archive_put(archive, &entry);
    } else if (!unreadable && (S_ISREG(mode) || S_ISLNK(mode))) {
        sent = pack_node(archive, node, &unreadable);
    }
    return sent && (!unreadable || refuse(unreadable)) ? VISIT_CONTINUE : VISIT_FAIL;
}

bool pack_tree(Archive *archive, int parent, const char *name, const char *label)
{
    return tree_walk(parent, name, label, visit_for_tree, archive);
}

static VisitResult visit_for_copy(void *archive, const TreeNode *node)
{
    return path_has_git(node->path) ? VISIT_SKIP : visit_for_tree(archive, node);
}

bool pack_copy(Archive *archive, const char *path)
{
    struct stat status;
    auto_free char *real = realpath(path, NULL);
    if (!real || stat(real, &status) < 0)
        return false;
    if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        return refuse(ENOTSUP);
    return tree_walk(AT_FDCWD, real, COPY_LABEL, visit_for_copy, archive);
}

static VisitResult visit_own(void *archive, const TreeNode *node)
{
    mode_t mode = node->status.st_mode & ALLPERMS;
    mode_t needed = S_ISDIR(node->status.st_mode) ? S_IRUSR | S_IXUSR : S_IRUSR;
    if (node->status.st_uid != geteuid() || node->error == ENOENT)
        return VISIT_SKIP;
    if ((mode & needed) == needed)
        return visit_for_tree(archive, node);
    /* A folder that the walk could not enter gets one of its own. */
    bool is_packed = fchmodat(node->parent, node->name, mode | needed, 0) == 0 &&
                     (S_ISDIR(node->status.st_mode)
                          ? tree_walk(node->parent, node->name, node->path, visit_own, archive)
                          : visit_for_tree(archive, node) == VISIT_CONTINUE);
    int code = errno;
    fchmodat(node->parent, node->name, mode, 0);
    errno = code;
    return is_packed ? VISIT_SKIP : VISIT_FAIL;
}

bool pack_own(Archive *archive, const char *path)
{
    if (eaccess(path, R_OK | X_OK) < 0)
        chmod(path, 0700);
    return tree_walk(AT_FDCWD, path, NULL, visit_own, archive);
}

bool pack_path(Archive *archive, int root, const char *path)
{
    auto_close int parent = tree_open_parent(root, path, PARENTS_EXIST);
    TreeNode node = {.parent = parent, .name = path_leaf(path), .path = path};
    int unreadable = 0;
    snprintf(archive->path, sizeof archive->path, "%s", path);
    if (parent < 0 || fstatat(parent, node.name, &node.status, AT_SYMLINK_NOFOLLOW) < 0)
        unreadable = errno;
    else if (!S_ISDIR(node.status.st_mode) && !pack_node(archive, &node, &unreadable))
        return false;
    bool absent = unreadable == ENOENT || unreadable == ENOTDIR;
    return !unreadable || absent || archive_put_name(archive, ENTRY_UNREADABLE, path);
}

typedef struct {
    Archive *archive;
    bool is_layer;
    uint64_t newest_ns;
} Listing;

static bool hides_lower(const TreeNode *node)
{
    char value = 0;
    if (node->folder < 0)
        return S_ISCHR(node->status.st_mode) && node->status.st_rdev == 0;
    return fgetxattr(node->folder, "user.overlay.opaque", &value, 1) == 1 && value == 'y';
}

/* It says nothing of the file, which must therefore not be passed over as unreadable. */
static bool is_own_failure(int code)
{
    return code == EIO || code == EMFILE || code == ENFILE || code == ENOMEM;
}

static VisitResult visit_for_listing(void *data, const TreeNode *node)
{
    Listing *listing = data;
    if (strcmp(node->path, ".git") == 0)
        return VISIT_SKIP;
    if (listing->is_layer && is_own_failure(node->error)) {
        errno = node->error;
        return VISIT_FAIL;
    }
    Entry entry = entry_from_status(ENTRY_NAME, node->path, &node->status);
    if (listing->is_layer && !node->error && hides_lower(node))
        /* Without a status: whiteouts share an inode, whose times move with every deletion. */
        entry = (Entry){.kind = ENTRY_HIDDEN, .path = node->path};
    else if (node->folder >= 0)
        return VISIT_CONTINUE;
    else if (node->error || !(S_ISREG(entry.mode) || S_ISLNK(entry.mode)))
        entry.kind = ENTRY_UNREADABLE;
    if (entry.changed_ns > listing->newest_ns)
        listing->newest_ns = entry.changed_ns;
    return archive_put(listing->archive, &entry) ? VISIT_CONTINUE : VISIT_FAIL;
}

/* File times advance once per kernel tick. A listing is over only when that clock has passed
 * its newest file, so that the next write to any of them is sure to look different. */
static void outlast_tick(uint64_t newest_ns)
{
    for (int tries = 0; tries < 20; tries++) {
        struct timespec now;
        clock_gettime(CLOCK_REALTIME_COARSE, &now);
        if ((uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec > newest_ns)
            return;
        usleep(1000);
    }
}

bool pack_listing(Archive *archive, int root, bool is_layer)
{
    Listing listing = {.archive = archive, .is_layer = is_layer};
    if (!tree_walk(root, ".", NULL, visit_for_listing, &listing))
        return false;
    outlast_tick(listing.newest_ns);
    return true;
}

static VisitResult visit_child(void *archive, const TreeNode *node)
{
    Entry entry = entry_from_status(ENTRY_NAME, node->path, &node->status);
    return archive_put(archive, &entry) ? VISIT_SKIP : VISIT_FAIL;
}

bool pack_children(Archive *archive, int root)
{
    return tree_walk(root, ".", NULL, visit_child, archive);
}

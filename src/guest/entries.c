#include "guest/entries.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/socket.h>

#include "wire/guest_protocol.h"
#include "wire/pack.h"
#include "wire/scope.h"
#include "wire/unpack.h"

bool entries_put(Archive *archive, const TreeNode *node, uint32_t change)
{
    char target[PATH_MAX] = "";
    struct stat followed = {0};
    if (S_ISLNK(node->status.st_mode) &&
        readlinkat(node->parent, node->name, target, sizeof target - 1) > 0)
        fstatat(node->parent, node->name, &followed, 0);
    auto_buffer Buffer more = {0};
    put_u32(&more, change);
    put_u32(&more, node->status.st_uid);
    put_u32(&more, node->status.st_gid);
    put_u32(&more, followed.st_mode);
    put_string(&more, target);
    Entry entry = entry_from_status(ENTRY_NAME, node->path, &node->status);
    return archive_put(archive, &entry) && archive_put_chunk(archive, more.data, more.size);
}

typedef struct {
    Archive *archive;
    uint32_t depth;
} Descent;

static VisitResult visit_to_describe(void *data, const TreeNode *node)
{
    const Descent *descent = data;
    uint32_t depth = 1;
    for (const char *at = node->path; (at = strchr(at, '/')); at++)
        depth++;
    if (!entries_put(descent->archive, node, CHANGE_NONE))
        return VISIT_FAIL;
    return depth < descent->depth ? VISIT_CONTINUE : VISIT_SKIP;
}

bool entries_describe(Archive *archive, const char *path, Reader *rest)
{
    Descent descent = {archive};
    TreeNode node = {AT_FDCWD, path, COPY_LABEL};
    if (!take_u32(rest, &descent.depth))
        return false;
    if (lstat(path, &node.status) < 0)
        return refuse(errno == ENOTDIR ? ENOENT : errno);
    if (!entries_put(archive, &node, CHANGE_NONE))
        return false;
    auto_close int root = descent.depth ? open(path, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    return !descent.depth || (root >= 0 && tree_walk(root, ".", NULL, visit_to_describe, &descent));
}

static bool make_parents(const char *path)
{
    for (const char *end = path; (end = strchr(end + 1, '/'));) {
        auto_free char *parent = must(strndup(path, (size_t)(end - path)));
        if (mkdir(parent, 0777) < 0 && errno != EEXIST)
            return false;
    }
    return true;
}

static bool take_content(Archive *archive, int fd)
{
    for (Reader chunk; archive_get_chunk(archive, &chunk);) {
        if (!chunk.left)
            return archive_get(archive, &(Entry){0});
        if (!io_write(fd, chunk.at, chunk.left, &wait_forever))
            return false;
    }
    return false;
}

/* Not before all has come, and then in place, so that whoever has the file open or watches it sees
 * a write. A rename would look like another file. */
static bool overwrite(Archive *archive, int fd)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return refuse(ENOTSUP);
    char name[] = "/var/tmp/.paddock-XXXXXX";
    auto_close int staged = mkstemp(name);
    if (staged < 0 || unlink(name) < 0 || !take_content(archive, staged) || ftruncate(fd, 0) < 0)
        return false;
    ssize_t sent = 1;
    for (off_t at = 0; sent > 0;)
        sent = sendfile(fd, staged, &at, INT_MAX);
    return sent == 0;
}

bool entries_write(Archive *archive, const char *path, Reader *rest)
{
    const int flags = O_WRONLY | O_CREAT | O_NONBLOCK | O_NOCTTY;
    auto_close int fd = make_parents(path) ? open(path, flags | O_EXCL, 0666) : -1;
    if (fd < 0)
        return errno == EEXIST && (fd = open(path, flags, 0666)) >= 0 && overwrite(archive, fd);
    if (take_content(archive, fd))
        return true;
    int code = errno;
    unlink(path);
    return refuse(code);
}

bool entries_make_folder(Archive *archive, const char *path, Reader *rest)
{
    struct stat status;
    if (stat(path, &status) == 0)
        return refuse(S_ISDIR(status.st_mode) ? EEXIST : ENOTDIR);
    return make_parents(path) && mkdir(path, 0777) == 0;
}

/* The home, the project and /tmp are separate mounts, which callers do not expect to matter. */
static bool copy_across(const char *from, const char *to)
{
    auto_free char *parent = must(strdup(to));
    auto_close int root = open(dirname(parent), O_PATH | O_DIRECTORY | O_CLOEXEC);
    int pair[2];
    if (root < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return false;
    umask(0);
    pid_t pid = fork();
    close(pair[pid == 0]);
    auto_archive Archive archive = {.fd = pair[pid != 0], .wait = wait_forever};
    if (pid == 0)
        _exit(!archive_finish(&archive, pack_tree(&archive, AT_FDCWD, from, path_leaf(to))));
    return pid > 0 && unpack_all(&archive, root);
}

/* As rename(2) would have it: only an empty folder gives way, and only to a folder. */
static bool clear_for(const struct stat *source, const char *to)
{
    struct stat old;
    if (lstat(to, &old) < 0)
        return true;
    return S_ISDIR(source->st_mode) ? rmdir(to) == 0 : !S_ISDIR(old.st_mode) || refuse(EISDIR);
}

bool entries_move(Archive *archive, const char *path, Reader *rest)
{
    const char *to;
    struct stat status, top;
    if (!take_string(rest, &to) || lstat(path, &status) < 0)
        return false;
    snprintf(archive->path, sizeof archive->path, "%s", to);
    if (!make_parents(to))
        return false;
    if (rename(path, to) == 0)
        return true;
    if (errno != EXDEV)
        return false;
    /* Two mounts can show the same files, and a copy on to or into itself would lose them. */
    auto_free char *above = must(strdup(to));
    for (char *end = strchr(above, '\0'); end; end = strrchr(above, '/')) {
        *end = '\0';
        if (lstat(above, &top) == 0 && top.st_dev == status.st_dev && top.st_ino == status.st_ino)
            return refuse(EINVAL);
    }
    if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode) && !S_ISLNK(status.st_mode))
        return refuse(EXDEV);
    return clear_for(&status, to) && copy_across(path, to) && tree_remove(AT_FDCWD, path);
}

bool entries_remove(Archive *archive, const char *path, Reader *rest)
{
    return tree_remove(AT_FDCWD, path);
}

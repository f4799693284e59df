#include "wire/unpack.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>

#include "wire/pack.h"
#include "wire/scope.h"

static bool write_content(Archive *archive, Unpacking *unpacking, const Entry *entry, int fd)
{
    for (Reader chunk;;) {
        if (!archive_get_chunk(archive, &chunk))
            return false;
        if (!chunk.left)
            break;
        if (chunk.left > unpacking->bytes_left)
            return refuse(EFBIG);
        unpacking->bytes_left -= chunk.left;
        if (!io_write(fd, chunk.at, chunk.left, &wait_forever))
            return false;
    }
    /* Git's index and make both go by this time. */
    struct timespec times[2] = {
        {.tv_nsec = UTIME_OMIT},
        {(time_t)(entry->modified_ns / 1000000000), (long)(entry->modified_ns % 1000000000)},
    };
    return !entry->modified_ns || futimens(fd, times) == 0;
}

static bool create_link(Archive *archive, int parent, const char *name)
{
    Reader chunk;
    if (!archive_get_chunk(archive, &chunk))
        return false;
    auto_free char *target = must(strndup((const char *)chunk.at, chunk.left));
    if (!chunk.left || strlen(target) != chunk.left)
        return refuse(EPROTO);
    if (!archive_get_chunk(archive, &chunk))
        return false;
    return chunk.left ? refuse(EPROTO) : symlinkat(target, parent, name) == 0;
}

static bool discard(int parent, const char *name)
{
    int code = errno;
    unlinkat(parent, name, 0);
    return refuse(code);
}

static bool create(Archive *archive, Unpacking *unpacking, const Entry *entry, int parent,
                   const char *name)
{
    if (entry->kind == ENTRY_LINK)
        return create_link(archive, parent, name);
    auto_close int fd =
        openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, entry->mode & 0777);
    return fd >= 0 && (write_content(archive, unpacking, entry, fd) || discard(parent, name));
}

static bool unpack_leaf(Archive *archive, Unpacking *unpacking, const Entry *entry, int parent)
{
    const char *name = path_leaf(entry->path);
    struct stat old;
    if (fstatat(parent, name, &old, AT_SYMLINK_NOFOLLOW) < 0)
        return create(archive, unpacking, entry, parent, name);
    if (S_ISDIR(old.st_mode))
        return (unlinkat(parent, name, AT_REMOVEDIR) == 0 || refuse(EISDIR)) &&
               create(archive, unpacking, entry, parent, name);
    /* A rename would put a file in the place of /dev/null. */
    if (!S_ISREG(old.st_mode) && !S_ISLNK(old.st_mode))
        return refuse(ENOTSUP);
    Entry replacement = *entry;
    if (unpacking->is_copy && S_ISREG(old.st_mode))
        replacement.mode = old.st_mode;

    char temporary[64];
    snprintf(temporary, sizeof temporary, ".paddock-%d-%lld", gettid(), (long long)now_ms());
    return create(archive, unpacking, &replacement, parent, temporary) &&
           (renameat(parent, temporary, parent, name) == 0 || discard(parent, temporary));
}

static bool unpack_folder(const Entry *entry, int parent)
{
    const char *name = path_leaf(entry->path);
    struct stat old;
    if (fstatat(parent, name, &old, AT_SYMLINK_NOFOLLOW) == 0)
        return S_ISDIR(old.st_mode) || refuse(ENOTDIR);
    return mkdirat(parent, name, (entry->mode & 0777) | 0700) == 0;
}

static bool remove_and_prune(int root, const char *path)
{
    auto_close int parent = tree_open_parent(root, path, PARENTS_EXIST);
    if (parent < 0 || unlinkat(parent, path_leaf(path), 0) < 0)
        return errno == ENOENT || errno == ENOTDIR || errno == EISDIR;
    tree_prune(root, path);
    return true;
}

bool unpack_entry(Archive *archive, Unpacking *unpacking, const Entry *entry)
{
    if (entry->kind != ENTRY_FILE && entry->kind != ENTRY_LINK && entry->kind != ENTRY_FOLDER)
        return refuse(EPROTO);
    auto_close int parent = tree_open_parent(unpacking->root, entry->path, PARENTS_CREATE);
    if (parent < 0)
        return false;
    return entry->kind == ENTRY_FOLDER ? unpack_folder(entry, parent)
                                       : unpack_leaf(archive, unpacking, entry, parent);
}

bool unpack_all(Archive *archive, int root)
{
    Unpacking unpacking = {.root = root, .bytes_left = UINT64_MAX};
    for (Entry entry; archive_get(archive, &entry);) {
        if (entry.kind == ENTRY_END)
            return true;
        if (entry.kind == ENTRY_REMOVE ? !remove_and_prune(root, entry.path)
                                       : !unpack_entry(archive, &unpacking, &entry))
            return false;
    }
    return false;
}

/* Unpacks with `leaf` in place of COPY_LABEL. An empty `leaf` stands for `root` itself. */
static bool unpack_as(Archive *archive, int root, const char *leaf)
{
    Unpacking unpacking = {.root = root, .is_copy = true, .bytes_left = UINT64_MAX};
    for (Entry entry; archive_get(archive, &entry);) {
        if (entry.kind == ENTRY_END)
            return true;
        if (!path_is_within(entry.path, COPY_LABEL) || path_has_git(entry.path))
            return refuse(EPROTO);
        const char *rest = entry.path + strlen(COPY_LABEL);
        if (!*leaf && !*rest && entry.kind == ENTRY_FOLDER)
            continue;
        char path[PATH_MAX];
        if (snprintf(path, sizeof path, "%s%s", leaf, rest) >= PATH_MAX)
            return refuse(ENAMETOOLONG);
        entry.path = path + (path[0] == '/');
        if (!unpack_entry(archive, &unpacking, &entry))
            return false;
    }
    return false;
}

bool unpack_copy(Archive *archive, const char *path, const char *name)
{
    auto_close int root = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root >= 0)
        return unpack_as(archive, root, path_is_plain(name) ? name : "");
    if (!*path_leaf(path))
        return false;
    auto_free char *parent = must(strdup(path));
    root = open(dirname(parent), O_PATH | O_DIRECTORY | O_CLOEXEC);
    return root >= 0 && unpack_as(archive, root, path_leaf(path));
}

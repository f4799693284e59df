#include "wire/tree.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "wire/scope.h"

/* Bounds the stack and the descriptors that one walk holds. */
#define DEPTH_MAX 256

#define OPEN_FOLDER (O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

static bool is_dots(const char *name, size_t length)
{
    return length <= 2 && strncmp(name, "..", length) == 0;
}

bool path_is_plain(const char *path)
{
    if (strlen(path) >= PATH_MAX)
        return false;
    for (;;) {
        size_t length = strcspn(path, "/");
        if (is_dots(path, length) || length > NAME_MAX)
            return false;
        if (!path[length])
            return true;
        path += length + 1;
    }
}

/* HFS+ ignores U+200C to U+200F, U+202A to U+202E, U+206A to U+206F and U+FEFF in a name. */
static bool is_invisible(const char *text)
{
    static const char ranges[][2][3] = {
        {{'\xe2', '\x80', '\x8c'}, {'\xe2', '\x80', '\x8f'}},
        {{'\xe2', '\x80', '\xaa'}, {'\xe2', '\x80', '\xae'}},
        {{'\xe2', '\x81', '\xaa'}, {'\xe2', '\x81', '\xaf'}},
        {{'\xef', '\xbb', '\xbf'}, {'\xef', '\xbb', '\xbf'}},
    };
    for (size_t i = 0; i < COUNT(ranges); i++)
        if (strncmp(text, ranges[i][0], 3) >= 0 && strncmp(text, ranges[i][1], 3) <= 0)
            return true;
    return false;
}

/* NTFS ignores trailing dots and spaces, has streams after a colon, and has short names. */
static bool spells(const char *component, const char *word)
{
    for (;; component++, word++) {
        while (is_invisible(component))
            component += 3;
        if (!*word)
            break;
        if (tolower((unsigned char)*component) != *word)
            return false;
    }
    component += strspn(component, ". ");
    return !*component || strchr("/\\:", *component);
}

bool path_has_git(const char *path)
{
    for (const char *component = path;; component++) {
        if (spells(component, ".git") || spells(component, "git~1"))
            return true;
        component = strpbrk(component, "/\\");
        if (!component)
            return false;
    }
}

bool path_is_within(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 &&
           (!length || folder[length - 1] == '/' || !path[length] || path[length] == '/');
}

const char *path_leaf(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static int enter(int parent, const char *name, Parents parents)
{
    int fd = openat(parent, name, O_PATH | OPEN_FOLDER);
    if (fd >= 0 || errno != ENOENT || parents == PARENTS_EXIST)
        return fd;
    if (mkdirat(parent, name, 0777) < 0 && errno != EEXIST)
        return -1;
    return openat(parent, name, O_PATH | OPEN_FOLDER);
}

int tree_open_parent(int root, const char *path, Parents parents)
{
    if (!path_is_plain(path)) {
        errno = EINVAL;
        return -1;
    }
    auto_free char *copy = must(strdup(path));
    int fd = fcntl(root, F_DUPFD_CLOEXEC, 0);
    for (char *rest = copy; fd >= 0 && strchr(rest, '/');) {
        auto_close int parent = fd;
        fd = enter(parent, strsep(&rest, "/"), parents);
    }
    return fd;
}

static DIR *open_listing(int parent, const char *name)
{
    auto_close int fd = openat(parent, name, O_RDONLY | OPEN_FOLDER);
    DIR *dir = fd < 0 ? NULL : fdopendir(fd);
    if (dir)
        steal_fd(&fd);
    return dir;
}

/* NULL at the end, with errno 0, and on failure. */
static const char *next_name(DIR *dir)
{
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(dir);
        if (!entry)
            return NULL;
        if (!is_dots(entry->d_name, strlen(entry->d_name)))
            return entry->d_name;
    }
}

typedef struct {
    TreeVisitor *visit;
    void *data;
    /* A folder is entered only if any name in it still fits. */
    char path[PATH_MAX];
} Walk;

static bool walk_item(Walk *walk, int parent, const char *name, int depth);

static bool walk_contents(Walk *walk, DIR *dir, int depth)
{
    size_t length = strlen(walk->path);
    for (const char *name; (name = next_name(dir));) {
        snprintf(walk->path + length, PATH_MAX - length, "%s%s", length ? "/" : "", name);
        if (!walk_item(walk, dirfd(dir), name, depth + 1))
            return false;
    }
    return errno == 0 || errno == ENOENT;
}

static bool walk_item(Walk *walk, int parent, const char *name, int depth)
{
    TreeNode node = {.parent = parent, .name = name, .path = walk->path, .folder = -1};
    auto_closedir DIR *dir = NULL;
    if (fstatat(parent, name, &node.status, AT_SYMLINK_NOFOLLOW) < 0) {
        node.error = errno;
    } else if (S_ISDIR(node.status.st_mode)) {
        errno = ENAMETOOLONG;
        if (depth < DEPTH_MAX && strlen(walk->path) + 1 + NAME_MAX < PATH_MAX)
            dir = open_listing(parent, name);
        if (dir)
            node.folder = dirfd(dir);
        else
            node.error = errno;
    }
    if (node.error == ENOENT && depth > 0)
        return true; /* Removed since it was listed. */

    VisitResult next = walk->visit(walk->data, &node);
    if (next == VISIT_CONTINUE && dir)
        return walk_contents(walk, dir, depth);
    return next != VISIT_FAIL;
}

bool tree_walk(int parent, const char *name, const char *label, TreeVisitor *visit, void *data)
{
    Walk walk = {.visit = visit, .data = data};
    if (label) {
        snprintf(walk.path, sizeof walk.path, "%s", label);
        return walk_item(&walk, parent, name, 0);
    }
    auto_closedir DIR *dir = open_listing(parent, name);
    return dir && walk_contents(&walk, dir, 0);
}

typedef struct {
    int top;
    unsigned lifted;
} Removal;

/* A folder too deep to enter moves up to the top, where a later pass finds it. */
static bool lift(Removal *removal, int parent, const char *name)
{
    for (;;) {
        char fresh[32];
        snprintf(fresh, sizeof fresh, "lifted-%u", removal->lifted++);
        if (renameat(parent, name, removal->top, fresh) == 0)
            return true;
        if (errno != ENOTEMPTY && errno != EEXIST && errno != ENOTDIR)
            return false;
    }
}

static bool remove_item(Removal *removal, int parent, const char *name, int depth)
{
    if (unlinkat(parent, name, 0) == 0 || errno == ENOENT)
        return true;
    if (errno != EISDIR)
        return false;
    if (unlinkat(parent, name, AT_REMOVEDIR) == 0)
        return true;

    /* Module caches and overlayfs leave folders that their own owner may not change. */
    fchmodat(parent, name, 0700, AT_SYMLINK_NOFOLLOW);
    if (depth == DEPTH_MAX)
        return lift(removal, parent, name);
    auto_closedir DIR *dir = open_listing(parent, name);
    if (!dir)
        return false;
    if (depth == 0)
        removal->top = dirfd(dir);
    unsigned lifted_before;
    do {
        lifted_before = removal->lifted;
        rewinddir(dir);
        for (const char *child; (child = next_name(dir));)
            if (!remove_item(removal, dirfd(dir), child, depth + 1))
                return false;
    } while (depth == 0 && removal->lifted != lifted_before);
    return unlinkat(parent, name, AT_REMOVEDIR) == 0;
}

bool tree_remove(int parent, const char *name)
{
    return remove_item(&(Removal){.top = -1}, parent, name, 0);
}

void tree_prune(int root, const char *path)
{
    auto_free char *above = must(strdup(path));
    for (char *slash; (slash = strrchr(above, '/'));) {
        *slash = '\0';
        auto_close int parent = tree_open_parent(root, above, PARENTS_EXIST);
        if (parent < 0 || unlinkat(parent, path_leaf(above), AT_REMOVEDIR) < 0)
            return;
    }
}

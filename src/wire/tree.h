/* Folders that somebody else may have written. Nothing here follows a symbolic link. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

/* Relative, shorter than PATH_MAX, and with no empty, "." or ".." component. */
bool path_is_plain(const char *path);

/* Whether some file system would take a component of it for .git. */
bool path_has_git(const char *path);

/* Whether `path` is `folder` or lies in it. Every relative path lies in "". */
bool path_is_within(const char *path, const char *folder);

/* The last component, inside `path`. */
const char *path_leaf(const char *path);

typedef enum { PARENTS_EXIST, PARENTS_CREATE } Parents;

/* Opens the folder that holds the plain `path`, as O_PATH. A link on the way gives ENOTDIR. */
int tree_open_parent(int root, const char *path, Parents parents);

typedef struct {
    int parent;
    const char *name, *path;
    struct stat status;
    int folder; /* For a folder, itself, open. Else -1. */
    int error;  /* Why it could not be examined or entered, or 0. */
} TreeNode;

typedef enum { VISIT_CONTINUE, VISIT_SKIP, VISIT_FAIL } VisitResult;
typedef VisitResult TreeVisitor(void *data, const TreeNode *node);

/* Visits what `name` in `parent` holds, each folder before its contents. With a `label`, the
 * item itself is visited too, and paths begin with the label. */
bool tree_walk(int parent, const char *name, const char *label, TreeVisitor *visit, void *data);

/* What a file takes of the disk, shared among its names. */
static inline uint64_t tree_room(const struct stat *status)
{
    bool is_shared = S_ISREG(status->st_mode) && status->st_nlink > 1;
    return (uint64_t)status->st_blocks * S_BLKSIZE / (is_shared ? status->st_nlink : 1);
}

/* Removes `name` whatever its modes and depth. Success if it was not there. */
bool tree_remove(int parent, const char *name);

/* Removes the empty folders above `path`, as git does when it has deleted a file. */
void tree_prune(int root, const char *path);

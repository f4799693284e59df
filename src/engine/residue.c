#include "engine/residue.h"

#include <fcntl.h>
#include <string.h>

#include "wire/jail_protocol.h"
#include "wire/scope.h"
#include "wire/tree.h"

/* All times move by the same amount, since tools compare them with each other too. */
#define SHIFT_SECONDS ((time_t)20 * 365 * 24 * 3600)
/* In 1981. A zip file holds no time before 1980. */
#define EARLIEST ((time_t)350000000)

static VisitResult take_out(void *given, const TreeNode *node)
{
    /* It lies above the image, so there its whiteouts mean something, and nothing is tracked. */
    if (g_str_equal(node->path, JAIL_ROOT))
        return VISIT_SKIP;
    if (node->error && node->error != EACCES && node->error != ENAMETOOLONG) {
        errno = node->error;
        return VISIT_FAIL;
    }
    mode_t mode = node->status.st_mode;
    const char *path =
        g_str_has_prefix(node->path, LAYER_PROJECT "/") ? node->path + sizeof LAYER_PROJECT : "";
    bool stays =
        S_ISDIR(mode) || ((S_ISREG(mode) || S_ISLNK(mode)) && !g_hash_table_contains(given, path));
    /* Or it could not be copied into a sandbox that has no overlay. */
    if (S_ISREG(mode) && !(mode & S_IRUSR))
        fchmodat(node->parent, node->name, (mode & 0777) | S_IRUSR, 0);
    if (stays && !g_str_equal(path, ".git"))
        return VISIT_CONTINUE;
    /* What a read-only folder holds on to is hidden by the tree's own file. */
    bool is_settled = tree_remove(node->parent, node->name) || errno == EACCES || errno == EPERM;
    return is_settled ? VISIT_SKIP : VISIT_FAIL;
}

/* Python's bytecode holds its source's exact time, and would all be compiled again. */
static bool is_installed_python(const char *path)
{
    return g_str_has_suffix(path, ".py") &&
           (strstr(path, "/site-packages/") || strstr(path, "/lib/python3"));
}

static VisitResult make_older(void *now, const TreeNode *node)
{
    struct timespec time = node->status.st_mtim;
    if (time.tv_sec <= EARLIEST || is_installed_python(node->path))
        return VISIT_CONTINUE;
    time.tv_sec = MAX(MIN(time.tv_sec, *(time_t *)now) - SHIFT_SECONDS, EARLIEST);
    bool is_set =
        utimensat(node->parent, node->name, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, time},
                  AT_SYMLINK_NOFOLLOW) == 0;
    return is_set && (!node->error || refuse(node->error)) ? VISIT_CONTINUE : VISIT_FAIL;
}

bool residue_settle(const char *files, Listing *given, bool is_partial, GError **error)
{
    time_t now = time(NULL);
    return (tree_walk(AT_FDCWD, files, NULL, take_out, given) &&
            (!is_partial || tree_walk(AT_FDCWD, files, NULL, make_older, &now))) ||
           fail_errno(error, "cannot seal what the setup has made");
}

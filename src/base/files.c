#include "base/files.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/boot.h"
#include "base/child.h"
#include "base/string_sets.h"
#include "wire/io.h"
#include "wire/scope.h"
#include "wire/tree.h"

/* A link, because its text needs no data block and so cannot be torn. */
#define SEAL "seal"
#define SEAL_SYNCED "synced"

bool folder_make(const char *path, GError **error)
{
    return g_mkdir_with_parents(path, 0755) == 0 || fail_errno(error, "cannot create %s", path);
}

int folder_open(const char *path, GError **error)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        fail_errno(error, "cannot open %s", path);
    return fd;
}

bool folder_remove(const char *path, GError **error)
{
    return tree_remove(AT_FDCWD, path) || fail_errno(error, "cannot remove %s", path);
}

bool folder_copy(const char *from, const char *to, const Wait *wait, GError **error)
{
    g_autofree char *cp = program_find("cp", g_getenv("PATH"));
    g_autoptr(GString) errors = g_string_new(NULL);
    ChildSpec spec = {STRV(cp ? cp : "/bin/cp", "-a", "--reflink=auto", from, to),
                      STRV(NULL),
                      NULL,
                      {-1, -1, -1, -1}};
    ChildRun run = {.errors = errors};
    return child_run(&spec, &run, wait, error) &&
           (run.status == 0 || fail(error, ERROR_FAILED, "cannot copy %s: %.*s", from,
                                    (int)strcspn(errors->str, "\n"), errors->str));
}

static VisitResult visit_to_count(void *total, const TreeNode *node)
{
    *(guint64 *)total += tree_room(&node->status);
    return VISIT_CONTINUE;
}

guint64 folder_size(const char *path)
{
    guint64 used = 0;
    tree_walk(AT_FDCWD, path, NULL, visit_to_count, &used);
    return used;
}

bool file_write(const char *path, const void *data, gssize size, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(path);
    if (!folder_make(parent, error))
        return false;
    auto_close int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    if (fd < 0 || !io_write(fd, data, size < 0 ? strlen(data) : (size_t)size, &wait_forever))
        return fail_errno(error, "cannot write %s", path);
    return true;
}

bool file_write_in(const char *folder, const char *name, const char *text, GError **error)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return file_write(path, text, -1, error);
}

Scratch *scratch_new(const char *parent, GError **error)
{
    g_autofree char *path = g_build_filename(parent, SCRATCH_PREFIX "XXXXXX", NULL);
    if (!g_mkdtemp(path)) {
        fail_errno(error, "cannot create a folder in %s", parent);
        return NULL;
    }
    Scratch *scratch = g_new(Scratch, 1);
    scratch->path = g_steal_pointer(&path);
    return scratch;
}

void scratch_free(Scratch *scratch)
{
    if (!scratch)
        return;
    int saved = errno;
    folder_remove(scratch->path, NULL);
    errno = saved;
    g_free(scratch->path);
    g_free(scratch);
}

void scratch_take(Scratch **scratch, const char *parent, const char *path)
{
    if (!*scratch)
        *scratch = scratch_new(parent, NULL);
    g_autofree char *moved =
        *scratch ? g_build_filename((*scratch)->path, path_leaf(path), NULL) : NULL;
    if (!moved || rename(path, moved) < 0)
        folder_remove(path, NULL);
}

bool folder_seal(const char *path, bool synced, GError **error)
{
    const char *text = synced ? SEAL_SYNCED : boot_id();
    auto_close int folder = folder_open(path, error);
    if (folder < 0)
        return false;
    unlinkat(folder, SEAL ".new", 0);
    if (!text || (synced && syncfs(folder) < 0) || symlinkat(text, folder, SEAL ".new") < 0 ||
        renameat(folder, SEAL ".new", folder, SEAL) < 0)
        return fail_errno(error, "cannot seal %s", path);
    return true;
}

bool folder_is_sealed(const char *path)
{
    g_autofree char *seal = g_build_filename(path, SEAL, NULL);
    g_autofree char *text = g_file_read_link(seal, NULL);
    return text && (g_str_equal(text, SEAL_SYNCED) || g_strcmp0(text, boot_id()) == 0);
}

char *program_find(const char *name, const char *search_path)
{
    g_auto(GStrv) folders = g_strsplit(search_path ? search_path : "", ":", -1);
    for (char **folder = folders; *folder; folder++) {
        g_autofree char *path = g_build_filename(*folder, name, NULL);
        if (**folder == '/' && g_file_test(path, G_FILE_TEST_IS_REGULAR) && access(path, X_OK) == 0)
            return g_steal_pointer(&path);
    }
    return NULL;
}

char *path_real(const char *path)
{
    return path ? realpath(path, NULL) : NULL;
}

char *program_folder(void)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    return g_path_get_dirname(self ? self : "");
}

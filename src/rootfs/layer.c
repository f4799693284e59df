#include "rootfs/layer.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

#include "base/string_sets.h"
#include "wire/scope.h"
#include "wire/tree.h"

#define BLOCK_SIZE (256 << 10)
#define WHITEOUT ".wh."
#define OPAQUE ".wh..wh..opq"

typedef struct archive Tar;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tar, archive_read_free)

typedef struct {
    Tar *tar;
    int root;
    GHashTable *written; /* By this layer, with the folders above. NULL without whiteouts. */
} Layer;

int layer_open(int root, const char *path, int flags)
{
    struct open_how how = {.flags = (guint64)flags | O_CLOEXEC,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    int fd;
    do /* A rename anywhere on the machine can make the kernel ask for another try. */
        fd = (int)syscall(SYS_openat2, root, path, &how, sizeof how);
    while (fd < 0 && errno == EAGAIN);
    return fd;
}

/* Makes it if need be. `path` is canonical. */
static int open_parent(int root, const char *path)
{
    g_autofree char *above = g_path_get_dirname(path);
    int fd = layer_open(root, above, O_PATH | O_DIRECTORY);
    if (fd >= 0 || errno != ENOENT)
        return fd;
    auto_close int further = open_parent(root, above);
    return mkdirat(further, path_leaf(above), 0755) < 0
               ? -1
               : layer_open(root, above, O_PATH | O_DIRECTORY);
}

static char *canonical(const char *name)
{
    return g_canonicalize_filename(name + strspn(name, "/"), "/");
}

typedef struct {
    const Layer *layer;
    const char *folder;
} Clearing;

static VisitResult visit_to_clear(void *data, const TreeNode *node)
{
    const Clearing *clearing = data;
    g_autofree char *path = g_build_filename(clearing->folder, node->path, NULL);
    if (g_hash_table_contains(clearing->layer->written, path))
        return VISIT_CONTINUE;
    return tree_remove(node->parent, node->name) ? VISIT_SKIP : VISIT_FAIL;
}

static bool white_out(const Layer *layer, int parent, const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path);
    const char *name = path_leaf(path) + strlen(WHITEOUT);
    if (g_str_equal(path_leaf(path), OPAQUE))
        return tree_walk(parent, ".", NULL, visit_to_clear, &(Clearing){layer, folder});
    return path_is_plain(name) ? tree_remove(parent, name) : refuse(EINVAL);
}

static bool link_to(const Layer *layer, const char *original, int parent, const char *name)
{
    g_autofree char *path = canonical(original);
    auto_close int its_parent = open_parent(layer->root, path);
    /* If the original was a device, it is not here. */
    return linkat(its_parent, path_leaf(path), parent, name, 0) == 0 || errno == ENOENT;
}

/* The one owner stands in for root, and so must be able to read and change everything. */
static bool create(const Layer *layer, struct archive_entry *entry, int parent, const char *name)
{
    mode_t type = archive_entry_filetype(entry), mode = archive_entry_perm(entry) & 01777;
    struct stat old;
    bool is_folder = fstatat(parent, name, &old, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(old.st_mode);
    if (!(is_folder && type == AE_IFDIR) && !tree_remove(parent, name))
        return false;
    if (archive_entry_hardlink(entry))
        return link_to(layer, archive_entry_hardlink(entry), parent, name);
    if (type == AE_IFDIR)
        return (is_folder || mkdirat(parent, name, 0700) == 0) &&
               fchmodat(parent, name, mode | 0700, 0) == 0;
    if (type == AE_IFLNK)
        return archive_entry_symlink(entry) &&
               symlinkat(archive_entry_symlink(entry), parent, name) == 0;
    if (type != AE_IFREG)
        return true;
    auto_close int fd = openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    struct timespec time = {archive_entry_mtime(entry), archive_entry_mtime_nsec(entry)};
    return fd >= 0 && archive_read_data_into_fd(layer->tar, fd) >= ARCHIVE_WARN &&
           ftruncate(fd, archive_entry_size(entry)) == 0 && fchmod(fd, mode | 0600) == 0 &&
           futimens(fd, (struct timespec[]){time, time}) == 0;
}

static bool unpack_one(const Layer *layer, struct archive_entry *entry, GError **error)
{
    const char *given = archive_entry_pathname(entry);
    g_autofree char *path = canonical(given ? given : "");
    if (g_str_equal(path, "/"))
        return true;
    /* tar writes a file that it is given twice as a link to itself. */
    g_autofree char *original =
        archive_entry_hardlink(entry) ? canonical(archive_entry_hardlink(entry)) : NULL;
    if (g_strcmp0(original, path) == 0)
        return true;
    archive_clear_error(layer->tar);
    auto_close int parent = open_parent(layer->root, path);
    bool is_whiteout = layer->written && g_str_has_prefix(path_leaf(path), WHITEOUT);
    if (parent < 0 || !(is_whiteout ? white_out(layer, parent, path)
                                    : create(layer, entry, parent, path_leaf(path))))
        return archive_error_string(layer->tar) && archive_errno(layer->tar) != ENOSPC
                   ? fail(error, ERROR_INVALID, "the archive is damaged or cut short at %s: %s",
                          path, archive_error_string(layer->tar))
                   : fail_errno(error, "cannot unpack %s", path);
    while (layer->written && *path && g_hash_table_add(layer->written, g_strdup(path)))
        *strrchr(path, '/') = '\0';
    return true;
}

bool layer_unpack(int archive, int root, bool has_whiteouts, GError **error)
{
    g_autoptr(Tar) tar = archive_read_new();
    g_autoptr(GHashTable) written = has_whiteouts ? string_set_new() : NULL;
    archive_read_support_format_tar(tar);
    archive_read_support_format_empty(tar);
    archive_read_support_filter_gzip(tar);
    archive_read_support_filter_bzip2(tar);
    archive_read_support_filter_xz(tar);
    archive_read_support_filter_zstd(tar);

    int result = archive_read_open_fd(tar, archive, BLOCK_SIZE);
    struct archive_entry *entry;
    while (result == ARCHIVE_OK || result == ARCHIVE_WARN) {
        result = archive_read_next_header(tar, &entry);
        if ((result == ARCHIVE_OK || result == ARCHIVE_WARN) &&
            !unpack_one(&(Layer){tar, root, written}, entry, error))
            return false;
    }
    /* Some tools leave the closing blocks out of a layer. Elsewhere, they show that nothing is
     * missing. */
    if (result == ARCHIVE_EOF && !has_whiteouts &&
        archive_filter_bytes(tar, 0) == archive_read_header_position(tar))
        return fail(error, ERROR_INVALID, "the archive is cut short");
    return result == ARCHIVE_EOF || fail(error, ERROR_INVALID, "it is not a whole tar archive (%s)",
                                         archive_error_string(tar));
}

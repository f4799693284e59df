#include "provider/native/folder.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/xattr.h>

#include "base/files.h"
#include "base/string_sets.h"
#include "provider/native/diagnose.h"
#include "wire/scope.h"

/* In a prepared layer, a root that was copied whole. One that was an overlay leaves JAIL_ROOT. */
#define WHOLE_ROOT "whole_root"

/* Root is never mapped to itself: even without capabilities it would own the host's files. */
Owner owner_of_sandboxes(const Settings *settings)
{
    if (geteuid() == 0)
        return (Owner){settings->uid_for_root, settings->uid_for_root};
    return (Owner){geteuid(), getegid()};
}

bool owner_writes_as_root(const MachineSpec *spec)
{
    for (guint i = 0; i < spec->shares->len; i++)
        if (g_array_index(spec->shares, Share, i).is_writable)
            return geteuid() == 0;
    return false;
}

static bool give(int parent, const char *name, const Owner *owner)
{
    return geteuid() != 0 ||
           fchownat(parent, name, owner->uid, owner->gid, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool fail_to_give(const char *path, GError **error)
{
    if (errno == EINVAL || errno == EPERM)
        return diagnose(STAGE_IDS, errno, "change a file's owner", error);
    return fail_errno(error, "cannot prepare %s", path);
}

static VisitResult visit_to_give(void *owner, const TreeNode *node)
{
    return give(node->parent, node->name, owner) ? VISIT_CONTINUE : VISIT_FAIL;
}

bool owner_adopt(const char *tree, const Settings *settings, GError **error)
{
    Owner owner = owner_of_sandboxes(settings);
    return geteuid() != 0 || tree_walk(AT_FDCWD, tree, "layer", visit_to_give, &owner) ||
           fail_to_give(tree, error);
}

static bool exists(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return access(path, F_OK) == 0;
}

/* Without these an overlay mounts all the same, but cannot replace a folder. */
static bool has_user_xattrs(const char *folder)
{
    g_autofree char *parent = g_path_get_dirname(folder);
    return getxattr(parent, "user.overlay.opaque", NULL, 0) >= 0 || errno != ENOTSUP;
}

/* An overlay's work folder doubles as the record that the files beside it are a top layer. */
Layout layout_choose(const MachineSpec *spec)
{
    const char *folder = spec->folder, *setting = spec->settings->files;
    if (exists(folder, JAIL_FILES))
        return (Layout){spec->layer && exists(folder, JAIL_OVERLAY_WORK),
                        exists(folder, JAIL_ROOT_WORK), false};
    bool is_free = g_str_equal(setting, "auto");
    bool has_layers = is_free ? has_user_xattrs(folder) : g_str_equal(setting, "layers");
    return (Layout){has_layers && spec->layer, has_layers && spec->image && !spec->is_builder,
                    is_free};
}

static bool make_own(int parent, const char *name, const Owner *owner)
{
    return mkdirat(parent, name, 0755) == 0 ? give(parent, name, owner) : errno == EEXIST;
}

/* A volatile overlay leaves a mark in there that forbids mounting it again. */
static bool prepare_work(int folder, const char *name, bool is_wanted, const Owner *owner)
{
    g_autofree char *marked = g_build_filename(name, "work", NULL);
    return is_wanted ? make_own(folder, name, owner) && tree_remove(folder, marked)
                     : tree_remove(folder, name);
}

static bool prepare_folders(int folder, const Layout *layout, const Owner *owner)
{
    if (!tree_remove(folder, JAIL_TMP))
        return false;
    for (const char *const *name = STRV(JAIL_TMP, JAIL_FILES, JAIL_FILES "/" LAYER_PROJECT,
                                        JAIL_FILES "/" LAYER_HOME, JAIL_FILES "/" LAYER_VAR_TMP);
         *name; name++)
        if (!make_own(folder, *name, owner))
            return false;
    return fchmodat(folder, JAIL_TMP, 01777, 0) == 0 &&
           prepare_work(folder, JAIL_OVERLAY_WORK, layout->project_is_layer, owner) &&
           prepare_work(folder, JAIL_ROOT_WORK, layout->root_is_layer, owner) &&
           (!layout->root_is_layer || make_own(folder, JAIL_ROOT, owner));
}

bool layout_copy_root(const MachineSpec *spec, const Layout *layout, const Wait *wait,
                      GError **error)
{
    if (!spec->image || spec->is_builder || layout->root_is_layer ||
        (exists(spec->folder, JAIL_FILES) && !exists(spec->folder, JAIL_ROOT_WORK)))
        return true;
    g_autofree char *root = g_build_filename(spec->folder, JAIL_ROOT, NULL);
    g_autofree char *prepared = spec->prepared && exists(spec->prepared, WHOLE_ROOT)
                                    ? g_build_filename(spec->prepared, WHOLE_ROOT, NULL)
                                    : NULL;
    return folder_remove(root, error) &&
           folder_copy(prepared ? prepared : spec->image, root, wait, error);
}

bool layout_prepare(const char *path, const Layout *layout, const Owner *owner, GError **error)
{
    auto_close int folder = folder_open(path, error);
    return folder >= 0 && (prepare_folders(folder, layout, owner) || fail_to_give(path, error));
}

bool layout_copy(const char *from, const char *to, const Wait *wait, GError **error)
{
    auto_close int folder = folder_make(to, error) ? folder_open(to, error) : -1;
    for (const char *const *name = STRV(JAIL_FILES, JAIL_ROOT, JAIL_OVERLAY_WORK, JAIL_ROOT_WORK);
         folder >= 0 && *name; name++) {
        g_autofree char *source = g_build_filename(from, *name, NULL);
        struct stat status;
        if (lstat(source, &status) < 0)
            continue;
        /* Of a work folder, all that counts is that it is there. */
        bool is_work = g_str_equal(*name, JAIL_OVERLAY_WORK) || g_str_equal(*name, JAIL_ROOT_WORK);
        if (is_work && !make_own(folder, *name, &(Owner){status.st_uid, status.st_gid}))
            return fail_to_give(to, error);
        if (!is_work && !folder_copy(source, to, wait, error))
            return false;
    }
    return folder >= 0;
}

bool layout_take(const char *folder, const char *layer, GError **error)
{
    g_autofree char *files = g_build_filename(folder, JAIL_FILES, NULL);
    g_autofree char *root = g_build_filename(folder, JAIL_ROOT, NULL);
    g_autofree char *kept =
        g_build_filename(layer, exists(folder, JAIL_ROOT_WORK) ? JAIL_ROOT : WHOLE_ROOT, NULL);
    return (rename(files, layer) == 0 && (!exists(folder, JAIL_ROOT) || rename(root, kept) == 0)) ||
           fail_errno(error, "cannot move the files of %s", folder);
}

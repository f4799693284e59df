#include "rootfs/import.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/utsname.h>

#include "base/files.h"
#include "base/json.h"
#include "base/string_sets.h"
#include "rootfs/layer.h"
#include "wire/scope.h"

#define OUTER "outer"
#define INDEX_DEPTH_MAX 4

static const char *own_architecture(void)
{
    struct utsname machine;
    uname(&machine);
    return g_str_equal(machine.machine, "aarch64") ? "arm64" : "amd64";
}

static json_t *read_json(int outer, const char *path)
{
    auto_close int fd = path ? layer_open(outer, path, O_RDONLY) : -1;
    return fd < 0 ? NULL : json_loadfd(fd, 0, NULL);
}

static char *blob_path(const json_t *descriptor)
{
    const char *digest = json_get_string(descriptor, "digest");
    return g_strdelimit(g_strconcat("blobs/", digest, NULL), ":", '/');
}

/* From an OCI index to the manifest for this machine, in the form that `docker save` gives it. */
static json_t *follow_index(int outer, const json_t *index, int depth)
{
    const json_t *choices = json_object_get(index, "manifests");
    for (size_t i = 0; depth < INDEX_DEPTH_MAX && i < json_array_size(choices); i++) {
        const json_t *platform = json_object_get(json_array_get(choices, i), "platform");
        g_autofree char *path = blob_path(json_array_get(choices, i));
        bool is_ours = !platform || json_has_string(platform, "architecture", own_architecture());
        g_autoptr(json_t) next = is_ours ? read_json(outer, path) : NULL;
        json_t *found = follow_index(outer, next, depth + 1);
        if (found)
            return found;
    }
    const json_t *layers = json_object_get(index, "layers");
    if (!layers)
        return NULL;
    g_autofree char *config = blob_path(json_object_get(index, "config"));
    json_t *paths = json_array();
    for (size_t i = 0; i < json_array_size(layers); i++) {
        g_autofree char *path = blob_path(json_array_get(layers, i));
        json_array_append_new(paths, json_string(path));
    }
    return json_pack("{ss so}", "Config", config, "Layers", paths);
}

static bool stack_layers(int outer, const json_t *layers, GError **error)
{
    auto_close int root =
        folder_make(IMPORTED_ROOT, error) ? folder_open(IMPORTED_ROOT, error) : -1;
    for (size_t i = 0; root >= 0 && i < json_array_size(layers); i++) {
        const char *path = json_string_value(json_array_get(layers, i));
        auto_close int layer = path ? layer_open(outer, path, O_RDONLY) : -1;
        if (layer < 0)
            return fail(error, ERROR_INVALID, "layer %zu is missing from the archive", i + 1);
        if (!layer_unpack(layer, root, true, error))
            return fail_prefix(error, "layer %zu", i + 1);
    }
    return root >= 0;
}

static bool write_variables(const json_t *variables, GError **error)
{
    g_autofree char *text = json_is_array(variables) ? json_to_line(variables) : g_strdup("[]");
    return file_write(IMPORTED_VARIABLES, text, -1, error);
}

static bool import_container_image(int outer, const json_t *saved, const json_t *index,
                                   GError **error)
{
    if (json_array_size(saved) > 1)
        return fail(error, ERROR_INVALID, "the archive holds %zu images. Save one at a time",
                    json_array_size(saved));
    g_autoptr(json_t) manifest = json_array_size(saved) ? json_incref(json_array_get(saved, 0))
                                                        : follow_index(outer, index, 0);
    g_autoptr(json_t) config = read_json(outer, json_get_string(manifest, "Config"));
    const char *architecture = json_get_string(config, "architecture");
    if (!manifest || (architecture && !g_str_equal(architecture, own_architecture())))
        return fail(error, ERROR_INVALID, "the archive has no image for %s", own_architecture());
    return stack_layers(outer, json_object_get(manifest, "Layers"), error) &&
           write_variables(json_object_get(json_object_get(config, "config"), "Env"), error);
}

static bool check_root(GError **error)
{
    for (const char *const *path = STRV(IMPORTED_ROOT "/bin", IMPORTED_ROOT "/usr"); *path; path++)
        if (faccessat(AT_FDCWD, *path, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
            return true;
    return fail(error, ERROR_INVALID,
                "it is no root file system: it has neither bin nor usr at its top. Make one with "
                "`tar -C ROOT -c .`, or with `docker save`");
}

bool rootfs_import(int archive, GError **error)
{
    auto_close int outer = folder_make(OUTER, error) ? folder_open(OUTER, error) : -1;
    if (outer < 0 || !layer_unpack(archive, outer, false, error))
        return false;
    g_autoptr(json_t) saved = read_json(outer, "manifest.json");
    g_autoptr(json_t) index =
        faccessat(outer, "oci-layout", F_OK, 0) == 0 ? read_json(outer, "index.json") : NULL;
    if (index || json_object_get(json_array_get(saved, 0), "Layers"))
        return import_container_image(outer, saved, index, error) && check_root(error);
    if (rename(OUTER, IMPORTED_ROOT) < 0)
        return fail_errno(error, "cannot move the files");
    return check_root(error) && write_variables(NULL, error);
}

#include "provider/native/view.h"

#include <glob.h>
#include <string.h>

#include "base/string_sets.h"
#include "wire/scope.h"
#include "wire/tree.h"

extern const char *const data_host_etc[];

typedef struct {
    MountKind kind;
    char source[];
} Step;

/* Not /opt, /srv, /var or /run: programs keep data there, and sockets, which a read-only mount
 * does not close. What PATH needs from them is shown piece by piece. */
static const char *const system_folders[] = {
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store", "/gnu/store",
};

#define NAME_SERVICES "passwd: files\ngroup: files\nhosts: files dns\n"

View *view_new(void)
{
    return string_map_new();
}

void view_add(View *view, MountKind kind, const char *source, const char *target)
{
    size_t size = strlen(source) + 1;
    Step *step = g_malloc(sizeof *step + size);
    step->kind = kind;
    memcpy(step->source, source, size);
    g_hash_table_replace(view, g_strdup(target), step);
}

static bool is_bind(const Step *step)
{
    return step->kind == MOUNT_BIND || step->kind == MOUNT_BIND_OPTIONAL;
}

bool view_shows(View *view, const char *path)
{
    g_autofree char *above = g_strdup(path);
    for (char *slash; (slash = strrchr(above, '/')); *slash = '\0') {
        const Step *step = g_hash_table_lookup(view, above);
        if (step)
            return is_bind(step);
    }
    return false;
}

static gboolean is_within(void *target, void *step, void *path)
{
    return path_is_within(target, path);
}

bool view_reaches_into(View *view, const char *path)
{
    return g_hash_table_find(view, is_within, (void *)path) != NULL;
}

void step_encode(Buffer *out, MountKind kind, const char *source, const char *target)
{
    put_u32(out, kind);
    put_string(out, source);
    put_string(out, target);
}

void view_encode(View *view, Buffer *out)
{
    g_autoptr(GPtrArray) targets = string_set_sorted(view);
    for (guint i = 0; i < targets->len; i++) {
        const char *target = targets->pdata[i];
        const Step *step = g_hash_table_lookup(view, target);
        g_autofree char *parent = g_path_get_dirname(target);
        /* Only what shows needs hiding, and only what does not needs showing. */
        if (view_shows(view, parent) != (step->kind == MOUNT_HIDE))
            continue;
        step_encode(out, step->kind, step->source, target);
    }
}

char **view_system_patterns(void)
{
    g_autoptr(GStrvBuilder) patterns = g_strv_builder_new();
    for (size_t i = 0; i < COUNT(system_folders); i++)
        g_strv_builder_add(patterns, system_folders[i]);
    for (const char *const *name = data_host_etc; *name; name++) {
        g_autofree char *pattern = g_strconcat("/etc/", *name, NULL);
        g_strv_builder_add(patterns, pattern);
    }
    return g_strv_builder_end(patterns);
}

/* A link stays a link where it leads into the system, as /bin and /etc/localtime do. */
void view_add_found(View *view, MountKind kind, const char *path, const char *link)
{
    g_autofree char *parent = g_path_get_dirname(path);
    g_autofree char *leads_to = link ? g_canonicalize_filename(link, parent) : NULL;
    if (link && view_shows(view, leads_to))
        view_add(view, MOUNT_LINK, link, path);
    else if (kind == MOUNT_BIND_OPTIONAL || access(path, F_OK) == 0)
        view_add(view, kind, path, path);
}

void view_add_own_system(View *view)
{
    view_add(view, MOUNT_TEXT, NAME_SERVICES, "/etc/nsswitch.conf");
    /* Programs installed by hand keep their settings and data here, such as a global npmrc. */
    view_add(view, MOUNT_HIDE, "", "/usr/local/etc");
    view_add(view, MOUNT_HIDE, "", "/usr/local/var");
}

void view_add_system(View *view)
{
    g_auto(GStrv) patterns = view_system_patterns();
    for (char **pattern = patterns; *pattern; pattern++) {
        glob_t found = {0};
        glob(*pattern, 0, NULL, &found);
        for (size_t i = 0; i < found.gl_pathc; i++) {
            g_autofree char *link = g_file_read_link(found.gl_pathv[i], NULL);
            view_add_found(view, MOUNT_BIND, found.gl_pathv[i], link);
        }
        globfree(&found);
    }
    view_add_own_system(view);
    /* Only then, since some distributions keep their own defaults there. */
    if (access("/usr/etc/npmrc", F_OK) == 0)
        view_add(view, MOUNT_HIDE, "", "/usr/etc");
}

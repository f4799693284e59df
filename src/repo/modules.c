#include "repo/modules.h"

#include <fnmatch.h>
#include <string.h>

#include "policy/names.h"
#include "repo/trees.h"

#define NESTING_MAX 8

static void module_free(void *data)
{
    Module *module = data;
    g_free(module->path);
    g_free(module->git_dir);
    g_free(module->commit);
    g_free(module->url);
    g_free(module);
}

typedef struct {
    GHashTable *values; /* By key. */
    GPtrArray *keys;    /* In the order of the file. */
} Settings;

static void settings_clear(Settings *settings)
{
    g_hash_table_unref(settings->values);
    g_ptr_array_unref(settings->keys);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Settings, settings_clear)

/* A file that is missing, or that git cannot read, says nothing. */
static bool read_settings(Settings *settings, const Git *git, const char *tree, GError **error)
{
    g_autofree char *blob = g_strconcat("--blob=", tree, ":.gitmodules", NULL);
    g_autoptr(GString) errors = g_string_new(NULL);
    g_autoptr(GString) records =
        git_output(git, STRV("config", "--no-includes", "-z", blob, "--list"),
                   &(GitIo){.errors = errors}, error);
    const char *record;
    for (gsize at = 0; records && (record = string_next_record(records, &at));) {
        const char *value = strchr(record, '\n');
        if (!value || strchr(value + 1, '\n'))
            continue;
        char *key = g_strndup(record, (gsize)(value - record));
        g_ptr_array_add(settings->keys, key);
        g_hash_table_replace(settings->values, g_strdup(key), g_strdup(value + 1));
    }
    return records != NULL;
}

static const char *setting_of(const Settings *settings, const char *name, const char *what)
{
    g_autofree char *key = g_strdup_printf("submodule.%s.%s", name, what);
    return g_hash_table_lookup(settings->values, key);
}

/* Path to name. Both go into paths, so both must be plain. As in git, a path has its last name. */
static GHashTable *list_names(const Settings *settings)
{
    GHashTable *names = string_map_new();
    for (guint i = 0; i < settings->keys->len; i++) {
        const char *key = settings->keys->pdata[i];
        const char *path = g_hash_table_lookup(settings->values, key);
        if (fnmatch("submodule.?*.path", key, 0) != 0)
            continue;
        const char *start = key + strlen("submodule.");
        g_autofree char *name = g_strndup(start, strlen(start) - strlen(".path"));
        if (name_fits_draft(path) && name_fits_draft(name))
            g_hash_table_replace(names, g_strdup(path), g_steal_pointer(&name));
    }
    return names;
}

static Module *module_new(const Module *parent, const char *path, const char *name,
                          const Settings *settings)
{
    /* With its slashes escaped, no name can put one module's .git inside another's. */
    g_autofree char *folder = g_uri_escape_string(name, NULL, FALSE);
    Module *module = g_new0(Module, 1);
    module->path = g_build_filename(parent ? parent->path : "", path, NULL);
    module->git_dir = g_build_filename(parent ? parent->git_dir : ".git", "modules", folder, NULL);
    module->depth = parent ? parent->depth + 1 : 1;
    if (g_strcmp0(setting_of(settings, name, "update"), "none") != 0)
        module->url = g_strdup(setting_of(settings, name, "url"));
    return module;
}

GPtrArray *modules_in(const Git *git, const char *tree, const Module *parent, GError **error)
{
    g_auto(Settings) settings = {string_map_new(), string_list_new()};
    bool is_too_deep = parent && parent->depth == NESTING_MAX;
    if (!is_too_deep && !read_settings(&settings, git, tree, error))
        return NULL;
    g_autoptr(GHashTable) names = list_names(&settings);
    g_autoptr(Listing) links = tree_list(git, tree, names, error);
    if (!links)
        return NULL;
    listing_keep_submodules(links);
    string_set_keep_only(links, names);
    g_autoptr(GPtrArray) paths = string_set_sorted(links);
    GPtrArray *modules = g_ptr_array_new_with_free_func(module_free);
    for (guint i = 0; i < paths->len; i++) {
        const char *path = paths->pdata[i];
        Module *module = module_new(parent, path, g_hash_table_lookup(names, path), &settings);
        module->commit = g_strdup(((Blob *)g_hash_table_lookup(links, path))->id);
        g_ptr_array_add(modules, module);
    }
    return modules;
}

GPtrArray *modules_present(const Repo *repo, const char *tree, const Wait *wait, GError **error)
{
    Git git = repo_git(repo, wait);
    g_autoptr(GPtrArray) modules = modules_in(&git, tree, NULL, error);
    for (guint i = 0; modules && i < modules->len;) {
        const Module *module = modules->pdata[i];
        if (i >= MODULES_MAX || !repo_has_commit(repo, module->commit)) {
            g_ptr_array_remove_index(modules, i);
            continue;
        }
        GPtrArray *own = modules_in(&git, module->commit, module, error);
        if (!own)
            return NULL;
        g_ptr_array_extend_and_steal(modules, own);
        i++;
    }
    return g_steal_pointer(&modules);
}

const Module *modules_find(const GPtrArray *modules, const char *path)
{
    for (guint i = 0; i < modules->len; i++)
        if (g_str_equal(((Module *)modules->pdata[i])->path, path))
            return modules->pdata[i];
    return NULL;
}

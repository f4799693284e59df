#include "engine/layers.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>

#include "base/files.h"
#include "store/workspaces.h"
#include "wire/scope.h"

#define LAYERS "layers"
#define FILES "files"
#define ANYBODY "shared"
/* Enough for a few branches whose lock files differ. Each workspace has one of its own as well. */
#define SHARED_SPARED 3

/* So that none is swept between being found and being locked. */
static pthread_mutex_t finding = PTHREAD_MUTEX_INITIALIZER;

static void layer_clear(void *data)
{
    Layer *layer = data;
    g_free(layer->name);
    g_free(layer->files);
    close_fd(&layer->in_use);
}

Layer *layer_ref(Layer *layer)
{
    return layer ? g_atomic_rc_box_acquire(layer) : NULL;
}

void layer_unref(Layer *layer)
{
    if (layer)
        g_atomic_rc_box_release_full(layer, layer_clear);
}

static Layer *open_layer(const Repo *repo, const char *name)
{
    g_autofree char *folder = g_build_filename(repo->folder, LAYERS, name, NULL);
    auto_close int in_use = folder_is_sealed(folder) ? folder_open(folder, NULL) : -1;
    if (in_use < 0 || flock(in_use, LOCK_SH) < 0)
        return NULL;
    futimens(in_use, NULL);
    Layer *layer = g_atomic_rc_box_new(Layer);
    *layer = (Layer){g_strdup(name), g_build_filename(folder, FILES, NULL), steal_fd(&in_use)};
    return layer;
}

/* Those of one key are in the order in which they were made. */
static GPtrArray *list_names(const Repo *repo)
{
    g_autofree char *parent = g_build_filename(repo->folder, LAYERS, NULL);
    g_autoptr(GHashTable) names = string_set_new();
    g_autoptr(GDir) dir = g_dir_open(parent, 0, NULL);
    for (const char *name; dir && (name = g_dir_read_name(dir));)
        g_hash_table_add(names, g_strdup(name));
    return string_set_sorted(names);
}

Layer *layer_find(const Repo *repo, const char *key)
{
    LOCKED(&finding);
    g_autoptr(GPtrArray) names = list_names(repo);
    Layer *layer = NULL;
    for (guint i = names->len; !layer && i-- > 0;)
        if (g_str_has_prefix(names->pdata[i], key))
            layer = open_layer(repo, names->pdata[i]);
    return layer;
}

/* Synced, since a paused workspace's files may come to rest on it. */
Layer *layer_add(const Repo *repo, const char *key, const char *owner, const char *files,
                 GError **error)
{
    g_autofree char *name = g_strdup_printf("%s.%" G_GINT64_FORMAT ".%s", key, g_get_real_time(),
                                            owner ? owner : ANYBODY);
    g_autofree char *parent = g_build_filename(repo->folder, LAYERS, NULL);
    g_autofree char *folder = g_build_filename(parent, name, NULL);
    g_autoptr(Scratch) scratch = scratch_new(repo->scratch, error);
    if (!scratch || !folder_make(parent, error))
        return NULL;
    g_autofree char *moved = g_build_filename(scratch->path, FILES, NULL);
    if (rename(files, moved) < 0 ? !fail_errno(error, "cannot move %s", files)
                                 : !folder_seal(scratch->path, true, error))
        return NULL;
    LOCKED(&finding);
    Layer *layer = rename(scratch->path, folder) == 0 ? open_layer(repo, name) : NULL;
    if (!layer)
        fail_errno(error, "cannot make %s", folder);
    return layer;
}

static char *name_under(const char *folder)
{
    g_autofree char *note = g_build_filename(folder, LAYER_NOTE, NULL);
    return g_file_read_link(note, NULL);
}

Layer *layer_under(const Repo *repo, const char *folder)
{
    g_autofree char *name = name_under(folder);
    LOCKED(&finding);
    return name ? open_layer(repo, name) : NULL;
}

bool layer_is_under(const Layer *layer, const char *folder)
{
    g_autofree char *name = name_under(folder);
    return g_strcmp0(name, layer->name) == 0;
}

bool layer_put_under(const Layer *layer, const char *folder, GError **error)
{
    g_autofree char *note = g_build_filename(folder, LAYER_NOTE, NULL);
    unlink(note);
    return symlink(layer->name, note) == 0 || fail_errno(error, "cannot write %s", note);
}

/* NULL if that cannot be told, and then any layer may be. */
static GHashTable *list_underlying(const Engine *engine)
{
    g_autoptr(GDir) dir = g_dir_open(engine->sandboxes, 0, NULL);
    GHashTable *names = dir ? string_set_new() : NULL;
    for (const char *id; dir && (id = g_dir_read_name(dir));) {
        g_autofree char *folder = g_build_filename(engine->sandboxes, id, NULL);
        char *name = name_under(folder);
        if (name)
            g_hash_table_add(names, name);
    }
    return names;
}

static gint64 last_use(const char *parent, const char *name)
{
    g_autofree char *folder = g_build_filename(parent, name, NULL);
    struct stat status = {0};
    stat(folder, &status);
    return status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec;
}

static int latest_first(const void *a, const void *b, void *parent)
{
    gint64 first = last_use(parent, *(char *const *)a),
           second = last_use(parent, *(char *const *)b);
    return (first < second) - (first > second);
}

/* `counts` has, by owner, how many have been spared so far. */
static bool is_spared(Engine *engine, const char *name, GHashTable *counts)
{
    const char *owner = strrchr(name, '.') ? strrchr(name, '.') + 1 : "";
    guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, owner));
    g_hash_table_replace(counts, g_strdup(owner), GUINT_TO_POINTER(count + 1));
    if (g_str_equal(owner, ANYBODY))
        return count < SHARED_SPARED;
    g_autoptr(WorkspaceRow) row = count ? NULL : store_workspace(engine->store, owner, NULL);
    return row != NULL;
}

void layers_sweep(Engine *engine, const Repo *repo, bool spares_latest)
{
    /* Declared first, so that the slow removal happens after the lock is let go. */
    g_autoptr(Scratch) trash = NULL;
    LOCKED(&finding);
    g_autoptr(GPtrArray) names = list_names(repo);
    g_autoptr(GHashTable) counts = string_set_new();
    g_autofree char *parent = g_build_filename(repo->folder, LAYERS, NULL);
    g_ptr_array_sort_with_data(names, latest_first, parent);
    g_autoptr(GPtrArray) unused = g_ptr_array_new();
    for (guint i = 0; i < names->len; i++) {
        g_autofree char *folder = g_build_filename(parent, names->pdata[i], NULL);
        auto_close int fd = folder_open(folder, NULL);
        if (!(spares_latest && is_spared(engine, names->pdata[i], counts)) &&
            flock(fd, LOCK_EX | LOCK_NB) == 0)
            g_ptr_array_add(unused, names->pdata[i]);
    }
    /* Only now, since a sandbox notes its layer before it lets go of it. */
    g_autoptr(GHashTable) underlying = unused->len ? list_underlying(engine) : NULL;
    for (guint i = 0; underlying && i < unused->len; i++) {
        g_autofree char *folder = g_build_filename(parent, unused->pdata[i], NULL);
        if (!g_hash_table_contains(underlying, unused->pdata[i]))
            scratch_take(&trash, repo->scratch, folder);
    }
}

#include "engine/sieve.h"

#include <string.h>

#include "policy/names.h"
#include "repo/capture.h"

/* The path's leading parts in turn: "a/", "a/b/", "a/b/c". `*length` starts at 0. */
static char *next_item(const char *path, size_t *length)
{
    if (!path[*length])
        return NULL;
    *length += strcspn(path + *length, "/");
    *length += path[*length] == '/';
    return g_strndup(path, *length);
}

static char *without_slash(const char *item)
{
    return g_strndup(item, strlen(item) - g_str_has_suffix(item, "/"));
}

GHashTable *sieve_disposable_folders(GHashTable *paths)
{
    GHashTable *folders = paths_ancestors(paths);
    GHashTableIter each;
    g_hash_table_iter_init(&each, folders);
    for (void *folder; g_hash_table_iter_next(&each, &folder, NULL);) {
        g_autofree char *item = g_strconcat(folder, "/", NULL);
        if (!name_is_disposable(item))
            g_hash_table_iter_remove(&each);
    }
    return folders;
}

/* What no request can override. */
static const char *hard_reason(const Sieve *sieve, const char *item, const char *bare)
{
    const Blob *blob = g_hash_table_lookup(sieve->tracked, bare);
    const Entry *entry = g_hash_table_lookup(sieve->present, item);
    if (!name_fits_draft(bare))
        return "git's own files";
    if (sieve->foreign && g_hash_table_contains(sieve->foreign, bare))
        return "put there by --include or --mount";
    if (blob && blob->mode == MODE_SUBMODULE)
        return "a submodule";
    if (entry && entry->kind != ENTRY_HIDDEN &&
        g_hash_table_contains(sieve->submodule_folders, item))
        return "would replace a submodule";
    return entry && entry->size > FILE_SIZE_MAX ? "larger than 256 MiB" : NULL;
}

static const char *soft_reason(const Sieve *sieve, const char *path, const char *item,
                               const char *bare)
{
    /* Git is asked about folders only to name the topmost one. Its word on the file decides. */
    if (sieve->ignored)
        return g_hash_table_contains(sieve->ignored, path) &&
                       g_hash_table_contains(sieve->ignored, item)
                   ? "ignored by git"
                   : NULL;
    /* Of the files that the user already had, only those count that are disposable at any depth.
     * A top folder called build may well be theirs, committed or not. */
    g_autofree char *judged =
        g_strconcat(g_hash_table_contains(sieve->tracked, path) ? "below/" : "", item, NULL);
    return name_is_disposable(judged) && !g_hash_table_contains(sieve->wanted, bare)
               ? "an install, a cache or build output"
               : NULL;
}

/* Naming something that is left out, or something in it, overrides the rule that left it out. */
static size_t length_named(const Sieve *sieve, const char *path)
{
    size_t longest = 0;
    for (size_t length = 0; sieve->named;) {
        g_autofree char *item = next_item(path, &length);
        if (!item)
            break;
        g_autofree char *bare = without_slash(item);
        if (g_hash_table_contains(sieve->named, bare))
            longest = length;
    }
    return longest;
}

static bool leaves_out(Sieve *sieve, const char *path)
{
    bool is_free = g_hash_table_contains(sieve->ignored ? sieve->tracked : sieve->wanted, path);
    size_t named = length_named(sieve, path);
    for (size_t length = 0;;) {
        g_autofree char *item = next_item(path, &length);
        if (!item)
            return false;
        g_autofree char *bare = without_slash(item);
        const char *reason = hard_reason(sieve, item, bare);
        if (!reason && !is_free) {
            reason = soft_reason(sieve, path, item, bare);
            is_free = reason && length <= named;
            reason = is_free ? NULL : reason;
        }
        if (!reason)
            continue;
        const Entry *entry = g_hash_table_lookup(sieve->present, path);
        if (entry && entry->kind != ENTRY_HIDDEN)
            g_hash_table_replace(sieve->left_out, g_steal_pointer(&item), (void *)reason);
        return true;
    }
}

void sieve_apply(Sieve *sieve, GHashTable *paths)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, paths);
    for (void *path; g_hash_table_iter_next(&each, &path, NULL);)
        if (leaves_out(sieve, path))
            g_hash_table_iter_remove(&each);
}

void sieve_report(const Sieve *sieve, json_t *report)
{
    g_autoptr(GPtrArray) items = string_set_sorted(sieve->left_out);
    json_t *list = json_array();
    for (guint i = 0; i < items->len && i < LEFT_OUT_NAMED_MAX; i++)
        json_array_append_new(
            list, json_pack("{so ss}", "path", json_text(items->pdata[i]), "reason",
                            (const char *)g_hash_table_lookup(sieve->left_out, items->pdata[i])));
    json_object_set_new(report, "left_out", list);
    json_object_set_new(report, "left_out_count", json_integer(items->len));
}

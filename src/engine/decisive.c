#include "engine/decisive.h"

#include "policy/names.h"
#include "repo/trees.h"

/* A `cd` may have been a subshell's, so each word counts from where the command began as well. */
static void add_words(GHashTable *paths, const char *command, const char *folder)
{
    g_autofree char *start = g_strconcat("/", folder, NULL), *current = g_strdup(start);
    g_auto(GStrv) words = g_strsplit_set(command, " \t\n;&|()<>='\"`", -1);
    const char *previous = "";
    for (char **word = words; *word; word++) {
        if (!**word)
            continue;
        g_autofree char *from_start = g_canonicalize_filename(*word, start),
                        *from_current = g_canonicalize_filename(*word, current);
        g_hash_table_add(paths, g_strdup(from_start + 1));
        g_hash_table_add(paths, g_strdup(from_current + 1));
        if (g_str_equal(previous, "cd"))
            string_replace(&current, from_current);
        previous = *word;
    }
}

/* Each word of the commands, as though it were a path. */
static GHashTable *named_by(const json_t *environment)
{
    GHashTable *paths = string_set_new();
    const char *folder = json_get_string(environment, "folder");
    for (const char *const *name = STRV("setup", "checks", "services"); *name; name++) {
        const json_t *list = json_object_get(environment, *name);
        for (size_t i = 0; i < json_array_size(list); i++) {
            const json_t *item = json_array_get(list, i);
            add_words(paths,
                      json_is_string(item) ? json_string_value(item)
                                           : json_get_string(item, "command"),
                      folder);
        }
    }
    return paths;
}

json_t *decisive_find(const Git *git, const WorkspaceRow *row, const json_t *environment,
                      GError **error)
{
    g_autoptr(GPtrArray) changes = tree_compare(git, row->base_tree, row->draft_tree, false, error);
    if (!changes)
        return NULL;
    g_autoptr(GHashTable) named = named_by(environment);
    json_t *files = json_array();
    g_autoptr(json_t) added = json_array();
    for (guint i = 0; i < changes->len; i++) {
        const Change *change = changes->pdata[i];
        g_autofree char *why = g_hash_table_contains(named, change->path)
                                   ? g_strdup("named by a command")
                                   : name_decides_checks(change->path);
        const char *status = change->status == 'A'   ? "added"
                             : change->status == 'D' ? "deleted"
                                                     : "modified";
        if (why)
            json_array_append_new(change->status == 'A' ? added : files,
                                  json_pack("{so ss ss}", "path", json_text(change->path), "status",
                                            status, "why", why));
    }
    json_array_extend(files, added);
    json_int_t count = (json_int_t)json_array_size(files);
    while (json_array_size(files) > DECISIVE_NAMED_MAX)
        json_array_remove(files, json_array_size(files) - 1);
    return json_pack("{so sI}", "decisive_files", files, "decisive_count", count);
}

#include "repo/trees.h"

#include <stdio.h>
#include <string.h>

/* Git tries every pathspec on every entry. With more than this, listing it all is quicker. */
#define PATHSPECS_MAX 200

bool blob_equal(const Blob *a, const Blob *b)
{
    return a && b ? a->mode == b->mode && g_str_equal(a->id, b->id) : a == b;
}

Listing *listing_new(void)
{
    return string_map_new();
}

void listing_set(Listing *listing, const char *path, const Blob *blob)
{
    g_hash_table_replace(listing, g_strdup(path),
                         blob ? g_memdup2(blob, sizeof *blob) : g_new0(Blob, 1));
}

GHashTable *paths_ancestors(GHashTable *paths)
{
    GHashTable *ancestors = string_set_new();
    g_hash_table_add(ancestors, g_strdup(""));
    GHashTableIter each;
    g_hash_table_iter_init(&each, paths);
    for (void *path; g_hash_table_iter_next(&each, &path, NULL);) {
        g_autofree char *above = g_strdup(path);
        for (char *slash; (slash = strrchr(above, '/'));) {
            *slash = '\0';
            if (!g_hash_table_add(ancestors, g_strdup(above)))
                break;
        }
    }
    return ancestors;
}

bool paths_cover(GHashTable *paths, const char *path)
{
    g_autofree char *above = g_strdup(path);
    while (!g_hash_table_contains(paths, above)) {
        char *slash = strrchr(above, '/');
        if (!slash)
            return false;
        *slash = '\0';
    }
    return true;
}

GString *paths_as_records(GHashTable *paths)
{
    g_autoptr(GPtrArray) sorted = string_set_sorted(paths);
    GString *records = g_string_new(NULL);
    for (guint i = 0; i < sorted->len; i++)
        string_append_record(records, sorted->pdata[i]);
    return records;
}

/* Reads records of three words, a tab and a path. The mode is the first word. */
static Listing *list(const Git *git, const char *const *arguments, int id_word, GError **error)
{
    g_autoptr(GString) output = git_output(git, arguments, NULL, error);
    if (!output)
        return NULL;
    Listing *listing = listing_new();
    const char *record;
    for (gsize at = 0; (record = string_next_record(output, &at));) {
        Blob blob = {.mode = (guint32)g_ascii_strtoull(record, NULL, 8)};
        const char *id = record;
        for (int word = 0; word < id_word; word++)
            id = strchr(id, ' ') + 1;
        g_strlcpy(blob.id, id, MIN(strcspn(id, " \t") + 1, sizeof blob.id));
        listing_set(listing, strchr(id, '\t') + 1, &blob);
    }
    return listing;
}

static bool is_too_many(GHashTable *paths)
{
    return !paths || g_hash_table_size(paths) > PATHSPECS_MAX;
}

/* `how` is ls-tree's -r, -d or both. */
static Listing *list_tree(const Git *git, const char *tree, const char *how, GHashTable *paths,
                          GError **error)
{
    if (paths && !g_hash_table_size(paths))
        return listing_new();
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "--literal-pathspecs", "ls-tree", how, "-z", "--full-tree",
                            tree, "--", NULL);
    g_autofree const char **names =
        is_too_many(paths) ? NULL : (const char **)g_hash_table_get_keys_as_array(paths, NULL);
    if (names)
        g_strv_builder_addv(builder, names);
    g_auto(GStrv) arguments = g_strv_builder_end(builder);
    return list(git, (const char *const *)arguments, 2, error);
}

static gboolean is_not_covered(void *path, void *value, void *paths)
{
    return !paths_cover(paths, path);
}

void paths_keep_covered(GHashTable *table, GHashTable *paths)
{
    g_hash_table_foreach_remove(table, is_not_covered, paths);
}

Listing *tree_list(const Git *git, const char *tree, GHashTable *paths, GError **error)
{
    Listing *listing = list_tree(git, tree, "-r", paths, error);
    if (listing && paths)
        paths_keep_covered(listing, paths);
    return listing;
}

static gboolean is_not_submodule(void *path, void *blob, void *data)
{
    return ((Blob *)blob)->mode != MODE_SUBMODULE;
}

void listing_keep_submodules(Listing *listing)
{
    g_hash_table_foreach_remove(listing, is_not_submodule, NULL);
}

Listing *tree_list_submodules(const Git *git, const char *tree, GHashTable *paths, GError **error)
{
    g_autoptr(GHashTable) folders = paths_ancestors(paths);
    g_hash_table_remove(folders, "");
    Listing *listing = list_tree(git, tree, is_too_many(folders) ? "-rd" : "-d", folders, error);
    if (listing)
        listing_keep_submodules(listing);
    return listing;
}

void listing_add_all(Listing *listing, Listing *others)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, others);
    for (void *path, *blob; g_hash_table_iter_next(&each, &path, &blob);)
        listing_set(listing, path, blob);
}

static void change_free(void *data)
{
    Change *change = data;
    g_free(change->path);
    g_free(change->old_path);
    g_free(change);
}

GPtrArray *tree_compare(const Git *git, const char *from, const char *to, bool find_renames,
                        GError **error)
{
    g_autoptr(GPtrArray) changes = g_ptr_array_new_with_free_func(change_free);
    if (g_str_equal(from, to))
        return g_steal_pointer(&changes);
    g_autoptr(GString) output =
        git_output(git,
                   STRV("diff-tree", "-r", "-z", "--raw", "--no-abbrev", "--ignore-submodules=none",
                        find_renames ? "-M" : "--no-renames", from, to, "--"),
                   NULL, error);
    if (!output)
        return NULL;

    /* ":MODE MODE ID ID STATUS", then the path, or for a rename two. */
    const char *record;
    for (gsize at = 0; (record = string_next_record(output, &at));) {
        g_auto(GStrv) words = g_strsplit(record + 1, " ", 5);
        Change *change = g_new0(Change, 1);
        change->before.mode = (guint32)g_ascii_strtoull(words[0], NULL, 8);
        change->after.mode = (guint32)g_ascii_strtoull(words[1], NULL, 8);
        g_strlcpy(change->before.id, words[2], sizeof change->before.id);
        g_strlcpy(change->after.id, words[3], sizeof change->after.id);
        change->status = words[4][0];
        if (change->status == 'R')
            change->old_path = g_strdup(string_next_record(output, &at));
        change->path = g_strdup(string_next_record(output, &at));
        g_ptr_array_add(changes, change);
    }
    return g_steal_pointer(&changes);
}

static void append_edits(GString *script, Listing *edits, bool removals)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, edits);
    for (void *path, *value; g_hash_table_iter_next(&each, &path, &value);) {
        const Blob *blob = value;
        if (removals != (blob->mode == 0))
            continue;
        if (removals)
            g_string_append(script, "D ");
        else
            g_string_append_printf(script, "M %o %s ", blob->mode, blob->id);
        git_quote(script, path);
        g_string_append_c(script, '\n');
    }
}

/* When git syncs objects in a batch, it takes no notice of a failure to move them into place. So
 * the folders that differ from `old`'s are read back. Fast-import has looked for the files. */
static bool check_stored(const Git *git, const char *old, const char *tree, GError **error)
{
    const char *const *arguments =
        old ? STRV("diff-tree", "-r", "--name-only", old, tree) : STRV("ls-tree", "-r", "-d", tree);
    return git_run(git, arguments, NULL, error) ||
           fail_prefix(error, "git has not stored all that it was given");
}

char *tree_edit(const Git *git, const char *tree, Listing *edits, GError **error)
{
    if (tree && !g_hash_table_size(edits))
        return g_strdup(tree);
    g_autoptr(GString) script =
        g_string_new("commit refs/edit\ncommitter Paddock <> 0 +0000\ndata 0\n");
    if (tree)
        g_string_append_printf(script, "M 040000 %s \"\"\n", tree);
    /* Removals first, for where a file and a folder trade places. */
    append_edits(script, edits, true);
    append_edits(script, edits, false);
    /* Ask for the top tree, then forget the branch, so that no ref is written. */
    g_string_append(script, "ls \"\"\n\nreset refs/edit\n");

    g_autofree char *line =
        git_line(git, STRV("fast-import", "--quiet"), &(GitIo){.input = script}, error);
    char id[65];
    if (line && sscanf(line, "040000 tree %64[0-9a-f]", id) == 1)
        return check_stored(git, tree, id, error) ? g_strdup(id) : NULL;
    if (line)
        fail(error, ERROR_FAILED, "git fast-import gave no tree: %s", line);
    return NULL;
}

/* In the index's own order, or git would move half of it for each entry. */
bool index_set(const Git *git, Listing *entries, GError **error)
{
    g_autoptr(GPtrArray) paths = string_set_sorted(entries);
    g_autoptr(GString) records = g_string_new(NULL);
    for (guint i = 0; i < paths->len; i++) {
        const Blob *blob = g_hash_table_lookup(entries, paths->pdata[i]);
        g_string_append_printf(records, "%o %s\t", blob->mode, blob->id);
        string_append_record(records, paths->pdata[i]);
    }
    return !records->len || git_run(git, STRV("update-index", "-z", "--index-info"),
                                    &(GitIo){.input = records}, error);
}

bool index_add(const Git *git, const GString *paths, GError **error)
{
    return !paths->len || git_run(git, STRV("update-index", "--add", "--replace", "-z", "--stdin"),
                                  &(GitIo){.input = paths}, error);
}

Listing *index_list(const Git *git, GError **error)
{
    return list(git, STRV("ls-files", "--stage", "-z"), 1, error);
}

bool tree_extract(const Git *git, const char *tree, const GString *paths, const char *folder,
                  GError **error)
{
    /* The whole tree is read, because its .gitattributes say how the files are written. */
    g_autofree char *prefix = g_strconcat("--prefix=", folder, "/", NULL);
    return !paths->len || (git_run(git, STRV("read-tree", tree), NULL, error) &&
                           git_run(git, STRV("checkout-index", prefix, "-z", "--stdin"),
                                   &(GitIo){.input = paths}, error));
}

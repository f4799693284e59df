#include "repo/merge.h"

#include <string.h>

/* Before 2.40, merge-tree takes no ancestor but the one that history gives. */
static char *commit(const Git *git, const char *tree, const char *name, const char *parent,
                    GError **error)
{
    g_autofree char *peeled = g_strconcat(tree, "^{tree}", NULL);
    return git_line(git, STRV("commit-tree", peeled, "-m", name, parent ? "-p" : NULL, parent),
                    NULL, error);
}

char *tree_merge(const Git *git, const char *ancestor, const char *ours, const char *theirs,
                 GPtrArray *conflicts, GError **error)
{
    g_autofree char *root = commit(git, ancestor, "ancestor", NULL, error);
    g_autofree char *left = root ? commit(git, ours, "ours", root, error) : NULL;
    g_autofree char *right = left ? commit(git, theirs, "theirs", root, error) : NULL;
    if (!right)
        return NULL;
    /* In trees that are cut down, moving one file looks like moving its whole folder. */
    g_autoptr(GString) output =
        git_output(git,
                   STRV("-c", "merge.directoryRenames=false", "merge-tree", "--write-tree",
                        "--name-only", "--no-messages", "-z", left, right),
                   &(GitIo){.may_say_no = true}, error);
    if (!output)
        return NULL;
    gsize at = 0;
    const char *tree = string_next_record(output, &at);
    if (!tree) {
        fail(error, ERROR_FAILED, "git merge-tree gave no tree");
        return NULL;
    }
    g_autoptr(GHashTable) paths = string_set_new();
    for (const char *path; (path = string_next_record(output, &at));) {
        /* Where a file meets a folder, git names the file PATH~COMMIT. */
        bool moved = g_str_has_suffix(path, left) || g_str_has_suffix(path, right);
        g_hash_table_add(paths, g_strndup(path, strlen(path) - (moved ? strlen(left) + 1 : 0)));
    }
    g_ptr_array_extend_and_steal(conflicts, string_set_sorted(paths));
    return g_strdup(tree);
}

/* Ours are labelled with whole ids, which tells them from those in a text about conflicts. */
bool tree_find_markers(const Git *git, const char *base, const char *tree, GHashTable *paths,
                       GError **error)
{
    g_autoptr(GString) records =
        git_output(git,
                   STRV("diff-tree", "-r", "-z", "--name-only", "--no-renames", "--diff-filter=d",
                        "-G^(<{7,}|>{7,}) [0-9a-f]{40}", base, tree, "--"),
                   NULL, error);
    const char *path;
    for (gsize at = 0; records && (path = string_next_record(records, &at));)
        g_hash_table_add(paths, g_strdup(path));
    return records != NULL;
}

#include "repo/worktree.h"

Worktree *worktree_open(const Git *user, bool is_git, const char *format, const char *borrowed,
                        const char *scratch_parent, GError **error)
{
    g_autoptr(Worktree) worktree = g_new0(Worktree, 1);
    worktree->scratch = scratch_new(scratch_parent, error);
    if (!worktree->scratch)
        return NULL;
    worktree->git_dir = g_build_filename(worktree->scratch->path, "git", NULL);
    worktree->index = g_build_filename(worktree->git_dir, "index", NULL);
    worktree->objects = g_build_filename(worktree->git_dir, "objects", NULL);
    if (!git_create(worktree->git_dir, format, borrowed, false, error))
        return NULL;
    /* A folder without git has no history to undo a conversion by, so the user's do not apply. */
    g_autofree char *hash = git_format_config(format);
    g_autofree char *config = g_strconcat(
        hash,
        "[core]\n\tbare = true\n\tfsync = none\n\tautocrlf = false\n\tattributesFile = /dev/null\n",
        NULL);
    if (!file_write_in(worktree->git_dir, "config", config, error))
        return NULL;
    worktree->git = *user;
    worktree->git.git_dir = is_git ? NULL : worktree->git_dir;
    worktree->git.index = worktree->index;
    worktree->git.objects = worktree->objects;
    return g_steal_pointer(&worktree);
}

void worktree_free(Worktree *worktree)
{
    if (!worktree)
        return;
    scratch_free(worktree->scratch);
    g_free(worktree->git_dir);
    g_free(worktree->index);
    g_free(worktree->objects);
    g_free(worktree);
}

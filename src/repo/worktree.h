/* Git on the user's folder, with their settings, but with an index and objects of our own: their
 * .git is read and never written. For capture.c and apply.c alone. */
#pragma once

#include "base/files.h"
#include "repo/git.h"

typedef struct {
    Git git;
    Scratch *scratch;
    char *git_dir, *index, *objects;
} Worktree;

/* With `is_git` false the folder gets a temporary repository. `borrowed` objects may be NULL. */
Worktree *worktree_open(const Git *user, bool is_git, const char *format, const char *borrowed,
                        const char *scratch_parent, GError **error);
void worktree_free(Worktree *worktree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Worktree, worktree_free)

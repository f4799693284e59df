/* What new commits mean for a workspace's trees. No commit is rewritten: the draft is merged. */
#pragma once

#include "repo/git.h"

/* The last three are commits, and may be NULL. */
typedef struct {
    const char *head;
    bool head_is_real; /* Or it only stands for an empty remote. */
    bool is_on_base;   /* The head is known to have been the base branch's tip. */
    const char *base_tree;
    const char *known_tip;  /* Of the workspace's own branch. The draft has what that has. */
    const char *base_tip;   /* Of the base branch, now. */
    const char *branch_tip; /* Of its own, if that has moved. */
} RebaseRequest;

/* The changes between two trees. It has none if `from` is NULL. */
typedef struct {
    char *from, *to;
} RebaseStep;

typedef struct {
    char *head, *base_tree;
    bool has_new_head;
    RebaseStep branch, base;
} Rebase;

/* ERROR_CONFLICT if a tip has no commit in common with the workspace. */
Rebase *rebase_plan(const Git *git, const RebaseRequest *request, GError **error);
void rebase_free(Rebase *rebase);

/* `tree` with one step's changes, or with both. Conflicts are marked, and added to the set. */
char *rebase_step(const Git *git, const RebaseStep *step, const char *tree, GHashTable *conflicts,
                  GError **error);
char *rebase_tree(const Git *git, const Rebase *rebase, const char *tree, GHashTable *conflicts,
                  GError **error);

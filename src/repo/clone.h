/* From a remote into the mirror. */
#pragma once

#include "repo/remote.h"

/* How much history to fetch: a number of commits, or one of these. A number is the least that there
 * will be, because the mirror is shared and never loses history that a workspace has. */
enum { DEPTH_WHOLE = 0, DEPTH_AS_IT_IS = -1 };

bool clone_commit(const Remote *remote, const Repo *repo, const char *commit, int depth,
                  GError **error);

/* Without its tags, which would pass for the project's. */
bool clone_module(const Remote *remote, const Repo *repo, const char *commit, GError **error);

/* Where a new workspace starts. Any of these may be NULL. */
typedef struct {
    char *head;        /* NULL in an empty remote. Perhaps abbreviated, until it is fetched. */
    char *base_branch; /* NULL for a tag or a commit. */
    const char *format;
    bool continues;   /* `head` is the tip of the branch that was named. */
    bool is_unlisted; /* `head` was given by its id, which the remote has yet to confirm. */
} Clone;

/* Asks the remote what `base` and `branch` are. Either may be NULL. */
Clone *clone_plan(const Remote *remote, const char *base, const char *branch, GError **error);
bool clone_fetch(Clone *clone, const Remote *remote, const Repo *repo, int depth, GError **error);
void clone_free(Clone *clone);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Clone, clone_free)

/* What a tree names but does not hold: its submodules' commits, and its LFS objects. */
#pragma once

#include "repo/remote.h"

/* A remote or, if that is NULL, the user's checkout. */
typedef struct {
    const Remote *remote;
    Git user;
    const char *captured_lfs; /* The store of a capture's uncommitted objects. May be NULL. */
    json_t *left_out; /* Gains {path, reason} for what cannot be had, which is no failure. */
} Supplier;

/* Once a commit has had all, asking again runs no git. */
bool supply_commit(const Repo *repo, const Supplier *supplier, const char *commit, GError **error);

bool supply_uncommitted(const Repo *repo, const Supplier *supplier, const char *tree,
                        GError **error);

/* The capture's commit and its uncommitted work. No git runs for a checkout that has neither
 * submodules nor LFS. */
bool supply_capture(const Repo *repo, const Capture *capture, GError **error);

/* Adds to the set the submodules' commits that were supplied for what is in it, and forgets about
 * all that is not. */
void supply_extend_roots(const Repo *repo, GHashTable *roots);

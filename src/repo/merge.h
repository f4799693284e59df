/* Three-way merges of trees. */
#pragma once

#include "repo/git.h"

/* The merged tree. Each path that could not be merged is appended to `conflicts`, which owns it.
 * Text there has conflict markers, with `ours` first. Any of the three may be a commit. */
char *tree_merge(const Git *git, const char *ancestor, const char *ours, const char *theirs,
                 GPtrArray *conflicts, GError **error);

/* Adds to the set the files of `tree` that have such markers, and had not in `base`. */
bool tree_find_markers(const Git *git, const char *base, const char *tree, GHashTable *paths,
                       GError **error);

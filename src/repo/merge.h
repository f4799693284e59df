/* Three-way merges of trees. */
#pragma once

#include "repo/git.h"

/* The merged tree. Each path that could not be merged is appended to `conflicts`, which owns it.
 * Text there has conflict markers, with `ours` first. Any of the three may be a commit. */
char *tree_merge(const Git *git, const char *ancestor, const char *ours, const char *theirs,
                 GPtrArray *conflicts, GError **error);

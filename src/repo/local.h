/* Questions about the user's own checkout, which `user` has as its work tree. It is only read. */
#pragma once

#include "repo/git.h"

/* The commit at that branch or, failing that, at that remote-tracking branch. */
char *local_tip(const Git *user, const char *branch, GError **error);

/* Where `git push` would go from the first of `branches` that says, and otherwise origin.
 * `ret_name` is that remote's name. */
char *local_push_url(const Git *user, const char *const *branches, char **ret_name, GError **error);

/* Where git-lfs keeps its objects, whether or not it has any. */
char *local_lfs_store(const Git *user, GError **error);

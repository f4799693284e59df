/* LFS objects to and from a remote, by git-lfs. It runs in an empty repository, where it finds no
 * .lfsconfig, and its logs go when that does. */
#pragma once

#include "repo/remote.h"

/* Those of `commit`, into the lent store. */
bool lfs_download(const Remote *remote, const Repo *repo, const char *commit, GError **error);

/* Those that we hold of the commits that `revisions` select, as `git rev-list --stdin` reads them.
 * `other_store` may be NULL. */
bool lfs_upload(const Remote *remote, const Repo *repo, const GString *revisions,
                const char *other_store, GError **error);

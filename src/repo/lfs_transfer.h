/* LFS objects to and from a remote, by git-lfs. It runs in an empty repository, where it finds no
 * .lfsconfig, and its logs go when that does. A confined remote goes by lfs_batch.h instead. */
#pragma once

#include "repo/remote.h"

/* Those of `commit`, into the lent store. The keys of `lacking` are the paths that need one. */
bool lfs_download(const Remote *remote, const Repo *repo, const char *commit, GHashTable *lacking,
                  GError **error);

/* Those that we hold of the commits that `revisions` select, as `git rev-list --stdin` reads them.
 * `other_store` may be NULL. */
bool lfs_upload(const Remote *remote, const Repo *repo, const GString *revisions,
                const char *other_store, GError **error);

/* Git LFS: a tree holds a small pointer, and the content lies in a store under its SHA-256.
 *
 * Between the two we convert for ourselves. Git-lfs would fetch what it lacks from wherever an
 * .lfsconfig says, and a sandbox can write one. */
#pragma once

#include "repo/repo.h"
#include "repo/trees.h"

bool lfs_is_installed(void);

/* What was committed is lent to sandboxes, with the mirror's objects. The rest is not. */
typedef enum { LFS_LENT, LFS_PRIVATE } LfsStore;
char *lfs_store(const Repo *repo, LfsStore which);

/* Whether either store exists. */
bool lfs_is_used(const Repo *repo);

char *lfs_object_path(const char *store, const char *oid);

/* The object's file in the first of `stores` that has it, or NULL. */
char *lfs_find_in(const char *const *stores, const char *oid);
/* The same in either of the repository's. */
char *lfs_find(const Repo *repo, const char *oid);

/* Copies a file into a store, durably. */
bool lfs_add(const char *store, const char *oid, const char *file, GError **error);

/* Makes an object of `file` appear in a store that will soon be thrown away. */
bool lfs_link(const char *store, const char *oid, const char *file, GError **error);

/* Blob id to oid, for those of the lines of `ids` that are pointers. */
GHashTable *lfs_read_pointers(const Git *git, const GString *ids, GError **error);

/* Path to oid, for those of `files` that are pointers. */
GHashTable *lfs_read_listing(const Git *git, Listing *files, GError **error);

/* Path to oid, for the files of `tree` that are in LFS. */
GHashTable *lfs_list(const Repo *repo, const char *tree, const Wait *wait, GError **error);

/* Puts content in place of the pointers among the set of `paths` in `folder`, where one of `stores`
 * has it, and leaves only those in the set. */
bool lfs_smudge(const char *const *stores, const char *folder, GHashTable *paths, GError **error);

/* The same from the repository's stores, for the paths that git's attributes put in LFS. */
bool lfs_smudge_tracked(const Repo *repo, const Git *git, const char *folder, GHashTable *paths,
                        GError **error);

/* The reverse, in git's work tree, into the private store. It runs git only if LFS is named. */
bool lfs_clean(const Repo *repo, const Git *git, GHashTable *paths, GError **error);

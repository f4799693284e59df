/* Reading, comparing and editing git trees. */
#pragma once

#include "repo/git.h"

#define MODE_EXECUTABLE 0100755
#define MODE_SUBMODULE 0160000

typedef struct {
    guint32 mode; /* 0 where there is nothing. */
    char id[65];
} Blob;

/* Either may be NULL. */
bool blob_equal(const Blob *a, const Blob *b);

/* Path to Blob. */
typedef GHashTable Listing;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Listing, g_hash_table_unref)

Listing *listing_new(void);
void listing_set(Listing *listing, const char *path, const Blob *blob);
void listing_add_all(Listing *listing, Listing *others);
void listing_keep_submodules(Listing *listing);

/* The files of `tree` at or beneath the set of `paths`. NULL is all. */
Listing *tree_list(const Git *git, const char *tree, GHashTable *paths, GError **error);

/* At least those submodules that any of `paths` lies in. */
Listing *tree_list_submodules(const Git *git, const char *tree, GHashTable *paths, GError **error);

typedef struct {
    char status; /* A, D, M or T as in git, or R. */
    char *path, *old_path;
    Blob before, after;
} Change;

/* Changes in path order. `from` and `to` may be commits. */
GPtrArray *tree_compare(const Git *git, const char *from, const char *to, bool find_renames,
                        GError **error);

/* `tree`, or nothing if NULL, with `edits` made. It costs what is edited, not what is there. Paths
 * are not checked: git would store .git/config as readily as any other. */
char *tree_edit(const Git *git, const char *tree, Listing *edits, GError **error);

/* Puts entries in git's index, or takes them out if their mode is 0. */
bool index_set(const Git *git, Listing *entries, GError **error);

/* Hashes files of the work tree into the index, as `git add` would. `paths` are records. */
bool index_add(const Git *git, const GString *paths, GError **error);

Listing *index_list(const Git *git, GError **error);

/* Writes those files of `tree` under `folder`, as a checkout would. Replaces the index. */
bool tree_extract(const Git *git, const char *tree, const GString *paths, const char *folder,
                  GError **error);

/* Each folder above a path in the set, with no slash at its end. The top is "". */
GHashTable *paths_ancestors(GHashTable *paths);

/* Whether the set holds `path` or a folder above it. */
bool paths_cover(GHashTable *paths, const char *path);

/* Takes out of any table by path what `paths` does not cover. */
void paths_keep_covered(GHashTable *table, GHashTable *paths);

/* The keys of any table by path, in order, as git's -z options read them. */
GString *paths_as_records(GHashTable *paths);

/* A draft made ready to leave the engine. */
#pragma once

#include "repo/repo.h"

/* Three trees, cut down to the paths in which they differ, and a pack that holds them whole. */
typedef struct {
    char *base;
    char *applied; /* What the last apply delivered. The base, if there was none. */
    char *draft;
    char *pack;
    Scratch *scratch;
    char *lfs_store; /* With the content of the draft's files that are in LFS. May be NULL. */
} Parcel;

Parcel *parcel_make(const Repo *repo, const char *base, const char *applied, const char *draft,
                    const Wait *wait, GError **error);
void parcel_free(Parcel *parcel);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Parcel, parcel_free)

/* Writes the patch that `git apply` takes to `fd`. */
bool parcel_write_patch(const Repo *repo, const char *base, const char *draft, bool is_text_only,
                        int fd, const Wait *wait, GError **error);

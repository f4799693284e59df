/* Between trees and folders of loose files. Git meets a sandbox's files only as copies in a
 * staging folder, under the engine's own repository and with no settings, so no attribute there
 * can name a filter to run. */
#pragma once

#include "repo/repo.h"
#include "repo/trees.h"
#include "wire/archive.h"

/* Which of `paths` git ignores, by the .gitignore files in `staging` and then `excludes`. A path
 * that ends in a slash is asked about as a folder. */
GHashTable *staging_ignored(const Repo *repo, const char *staging, const char *excludes,
                            GHashTable *paths, const Wait *wait, GError **error);

/* Stores `paths` from `staging` as `git add` would, by the .gitattributes files there. `tracked`
 * has their earlier versions, which decide how `text=auto` treats line ends. A file that git
 * refuses is missing from the result. */
Listing *staging_store(const Repo *repo, const char *staging, GHashTable *paths, Listing *tracked,
                       const Wait *wait, GError **error);

/* Adds to the archive what turns the files of `from` into those of `to`. If it is the archive
 * that fails, `error` is not set: errno is. */
bool staging_export(const Repo *repo, const char *from, const char *to, Archive *archive,
                    GError **error);

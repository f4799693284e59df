/* What a path's name says about it, by the lists in data/.
 *
 * A list holds shell patterns, separated by white space, in which * stops at a slash:
 *   name     a file, in any folder        a/name   the same, directly in a folder called a
 *   name/    a folder, anywhere           /name    only at the top of the project
 *   !name    not this, after all          [title]  names the patterns that follow */
#pragma once

#include <stdbool.h>

/* An item is a relative path, which ends in a slash if it is a folder. These two judge the item
 * itself, and not the folders above it. */
bool name_is_credential(const char *item);
bool name_is_disposable(const char *item);

/* Whether the file is a credential, or lies in a folder of them. */
bool name_leads_to_credential(const char *path);

/* Why a host would run this file unasked, or NULL. Free with g_free(). */
char *name_runs_on_host(const char *path);
/* The same for why it decides what the project's checks do. */
char *name_decides_checks(const char *path);

/* Whether a draft may hold `path`: it stays in the tree, and has no component that some file
 * system would take for .git. */
bool name_fits_draft(const char *path);

/* Whether one pattern, which is not a !name or a [title], matches the item itself. */
bool name_matches(const char *pattern, const char *item);

/* Patterns for the files that a setup sees. They are typed as in a .gitignore, except that a slash
 * at the start stands for the top of the project, and not for the environment's folder.
 *
 * In the normal form, one that is tied to a place starts with a slash. Any other is a single name,
 * or starts with a component of two stars. */
#pragma once

#include "base/error.h"

/* The normal form of what was typed in `folder`. */
char *input_normalize(const char *typed, const char *folder, GError **error);

/* The normal pattern for just that path from the top. */
char *input_for_path(const char *path);

/* Whether a normal pattern matches `path`, or a folder above it. */
bool input_covers(const char *pattern, const char *path);

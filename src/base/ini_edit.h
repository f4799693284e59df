/* Changes one key of an INI file, and leaves the rest as its author wrote it. */
#pragma once

#include "base/error.h"

/* A section's first word may be in any case. What follows it is a name or a path. */
bool ini_same_section(const char *one, const char *other);

/* `text` with a line for each of `values` where the key's first was, or else at the end of its
 * section. With none, the key is removed. ERROR_INVALID for what could not be read back. */
char *ini_edit(const char *text, size_t size, const char *section, const char *key,
               const char *const *values, GError **error);

/* The same in a file, at one stroke and one writer at a time. A link to it stays a link. */
bool ini_edit_file(const char *path, const char *section, const char *key,
                   const char *const *values, GError **error);

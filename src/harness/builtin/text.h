/* Files and output as a model reads and changes them. A file is bytes: whatever a change does not
 * touch stays as it is, in any encoding. */
#pragma once

#include "base/error.h"

#define ABRIDGED_LEAST 100
#define LINES_SHOWN 2000
#define LINE_SHOWN_MAX 2000

/* The head and tail of UTF-8 `text`, in `limit` bytes or ABRIDGED_LEAST. */
char *text_abridge(const char *text, size_t limit);

/* Up to `count` lines from line `first`, numbered, as UTF-8 in about `room` bytes. It says how to
 * get the rest. */
char *text_show(const GString *file, guint64 first, guint64 count, size_t room, GError **error);

/* `text`, with CRLF if all the lines of `file` end so. */
GString *text_with_endings_of(const GString *file, const char *text);

/* `old` must be there just once, unless `is_for_all`. The result may have `size_max` bytes. */
GString *text_replace(const GString *file, const char *old, const char *new, bool is_for_all,
                      size_t size_max, GError **error);

/* Reads INI text line by line, however it was saved. Unlike GKeyFile, it lets a key repeat, says
 * where a mistake is, and never quotes a line, which may hold a secret. */
#pragma once

#include "base/error.h"

#define INI_SIZE_MAX (64 << 10)

typedef struct {
    int number;
    const char *section; /* All that is between its brackets. */
    const char *key;     /* NULL on the line that opens the section. */
    /* As written but for the space around it, since quotes and comment signs are the visitor's to
     * judge. On a section's line it is the comment, or "". It need not be UTF-8. */
    const char *value;
} IniLine;

typedef bool (*IniVisitor)(void *data, const IniLine *line, GError **error);

/* Visits each line that is not blank or a comment. A line's error gets its number in front. */
bool ini_read(const char *text, size_t size, IniVisitor visit, void *data, GError **error);

/* The same for a file, whose path its errors get too. A missing one is empty. */
bool ini_read_file(const char *path, IniVisitor visit, void *data, GError **error);

/* A value without its quotes, and without the comment that a space and # or ; starts. */
char *ini_plain_value(const char *value);

/* Printing. Text from an agent, a repository or a sandbox is printed through here, so that it
 * cannot send the terminal a control code or reorder what the reader sees. */
#pragma once

#include <stdio.h>

#include "base/json.h"

typedef enum { PLAIN, BOLD, DIM, RED, GREEN, YELLOW, CYAN } Style;

/* Appends with all else that is not printable spelled out, as in \x1b. `keep` lists the control
 * characters that may stay. */
void append_printable(GString *out, const char *text, size_t size, const char *keep);

/* Keeps newlines and tabs. NULL prints nothing. */
void print_text(FILE *out, const char *text);

/* Formats, and prints the result on one line, which it does not end. In colour on a terminal,
 * unless NO_COLOR is set. */
void print_styled(FILE *out, Style style, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* The same, and it ends the line. */
void print_line(FILE *out, Style style, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* On one line of stdout, flushed. */
void print_json(const json_t *value);

/* A member's string, or "". */
const char *field(const json_t *object, const char *key);

/* What follows the date of a time stamp, or "". */
const char *time_of_day(const char *timestamp);

static inline const char *plural(json_int_t count)
{
    return count == 1 ? "" : "s";
}

/* Reads what a person types, or pipes in. What was typed before a prompt is no answer to it. */
#pragma once

#include <glib.h>
#include <stdio.h>

/* A terminal gives no longer line. */
#define TYPED_LINE_MAX 4096

/* To its end, or until there is more than `most`, since a pipe may have none. See ferror(). */
GString *input_read_all(FILE *file, size_t most);

/* One keypress, of which Ctrl-C is one. NUL if there is none. */
char input_read_key(const char *prompt);

/* A line that is not shown as it is typed. NULL if stdin is no terminal. */
char *input_read_hidden(const char *prompt);

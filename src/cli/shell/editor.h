/* Reads what a person types, with line editing, history and completion. */
#pragma once

#include <stdbool.h>

#include "base/string_sets.h"

typedef struct Editor Editor;

/* Adds to `words` all that could stand after `before`, which is the line up to the last word. */
typedef void Completer(void *data, const char *before, GPtrArray *words);

/* There is one, and it lasts as long as the process. */
Editor *editor_open(const char *history_file, Completer *complete, void *data);

/* A line less its newline, "" after Ctrl-C, or NULL at the end of the input. A paste can make it
 * several lines. */
char *editor_read(Editor *editor, const char *prompt);
bool editor_was_interrupted(const Editor *editor);
/* Whether more has been typed already, as in a paste. */
bool editor_has_more(void);

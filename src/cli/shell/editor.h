/* Reads what a person types, with line editing, history and completion. */
#pragma once

#include <stdbool.h>

#include "base/string_sets.h"

typedef struct Editor Editor;

/* Adds to `words` all that could stand after `before`, which is the line up to the last word. */
typedef void Completer(void *data, const char *before, GPtrArray *words);

Editor *editor_new(const char *history_file, Completer *complete, void *data);
void editor_free(Editor *editor);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Editor, editor_free)

/* A line less its newline, "" after Ctrl-C, or NULL at the end of the input. */
char *editor_read(Editor *editor, const char *prompt);
/* Whether more has been typed already, as in a paste. */
bool editor_has_more(void);

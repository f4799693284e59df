/* Takes a shell script apart, far enough to tell what it runs from what it only mentions. Nothing
 * is expanded, and no script is an error. */
#pragma once

#include <glib.h>

#define SHELL_DEPTH_MAX 32

typedef struct {
    GPtrArray *words;     /* Without their quotes, and without redirections. */
    GPtrArray *inputs;    /* What it reads with <, and any /dev/tcp that it opens. */
    GPtrArray *variables; /* The names of those whose values are in its words. */
    GString *fed;         /* Here-documents and here-strings. */
} SimpleCommand;

/* Every simple command, also those in substitutions. NULL if those nest too deeply. */
GPtrArray *shell_split(const char *script);

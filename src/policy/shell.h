/* Takes a shell script apart, far enough to tell what it runs from what it only mentions. Nothing
 * is expanded, and no script is an error. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define SHELL_DEPTH_MAX 32
/* Two bytes of a script can make a command, which takes hundreds in memory. */
#define SHELL_COMMANDS_MAX 10000

typedef struct SimpleCommand {
    GPtrArray *words;     /* Without their quotes, and without redirections. $(...) is a _. */
    GPtrArray *inputs;    /* What it reads with <, and any /dev/tcp that it opens. */
    GPtrArray *variables; /* The names of those whose values are in its words. */
    GString *fed;         /* Here-documents and here-strings. */
    bool writes_file;
    struct SimpleCommand *piped_to;
    const struct SimpleCommand *within; /* The one in whose $(...) it is, or NULL. */
} SimpleCommand;

/* Every simple command, also those in substitutions. NULL beyond either limit. */
GPtrArray *shell_split(const char *script);

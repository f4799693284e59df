/* The interactive shell's state, and its commands. It does its work by running `paddock`, so that
 * each command means here just what it means anywhere, and Ctrl-C goes to that and not to us. */
#pragma once

#include "client/connection.h"

typedef struct {
    Client *client;
    char *program;
    char *workspace;       /* Its name, or NULL until there is one. */
    char *harness, *model; /* NULL for the session's. */
    bool asks, is_done;
} Shell;

/* These report their own failures, except in `error`. */
bool shell_use(Shell *shell, const char *workspace, GError **error);
bool shell_send(Shell *shell, const char *message, GError **error);
bool shell_execute(Shell *shell, const char *script, GError **error);
/* `line` begins with a slash. */
bool shell_obey(Shell *shell, const char *line, GError **error);

/* Whether its first word has the form of a command, as /help has and /etc/hosts has not. */
bool shell_is_command(const char *line);
/* A Completer, whose data is the shell. */
void shell_complete(void *data, const char *before, GPtrArray *words);

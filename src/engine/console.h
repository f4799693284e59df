/* A program on a terminal that outlives its viewers. It has at most one at a time, and the latest
 * to join takes over. With none, what it prints is dropped, and it is made to draw itself anew for
 * the next. */
#pragma once

#include "engine/caller.h"
#include "sandbox/process.h"

typedef struct {
    const char *type; /* As in TERM. */
    uint32_t window;
    char **arguments; /* May be NULL. */
} ConsoleRequest;

typedef struct Console Console;

Console *console_new(const ConsoleRequest *request);
void console_free(Console *console);
const char *const *console_arguments(const Console *console);

/* Runs the program to its end, or until `stop` is raised. */
bool console_run(Console *console, Sandbox *sandbox, const ProcessSpec *spec, int stop,
                 int *ret_status, GError **error);

/* Sends the caller two streams, for their keyboard and their screen. Returns false when they are no
 * longer its viewer though the program goes on, and true when it has ended and `done` is raised. */
bool console_view(Console *console, const Caller *caller, uint32_t window, int done);

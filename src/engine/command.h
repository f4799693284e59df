/* One command, with its streams and signals joined to a caller's. */
#pragma once

#include "base/excerpt.h"
#include "engine/workspace.h"

#define STATUS_TIMED_OUT 124

typedef struct {
    const char *const *argv;
    gint64 timeout_ms; /* 0 for none. */
    bool merges_output;
} Command;

typedef struct {
    int status;
    bool timed_out;
    Excerpt output, errors;
} Outcome;

/* The caller is sent three streams: to write stdin, and to read stdout and, unless merged, stderr.
 * If the caller goes away, the command is killed. */
bool command_run(Box *box, const Caller *caller, const Command *command, Outcome *outcome,
                 GError **error);

/* The same, with its start and its end in the workspace's log. */
bool command_run_logged(const Lease *lease, const Caller *caller, const Command *command,
                        Outcome *outcome, GError **error);

/* One command, with its streams and signals joined to a caller's. */
#pragma once

#include "base/excerpt.h"
#include "engine/workspace.h"

#define STATUS_TIMED_OUT 124
#define STATUS_NOT_FOUND 127

/* For `sh -c`, before an agent's command. An image may have no bash. */
#define BEST_SHELL "command -v bash >/dev/null && exec bash -c \"$0\"; exec sh -c \"$0\""

typedef struct {
    const char *const *argv;
    gint64 timeout_ms;  /* 0 for none. */
    guint64 output_max; /* In bytes, of both outputs together. 0 for none. */
    bool merges_output;
    const char *terminal; /* Its type, as in TERM, or NULL for pipes. */
    uint32_t window;
    const char *const *variables; /* Beside the sandbox's. May be NULL. */
    const char *const *logged;    /* In the log, in place of `argv`, unless it is NULL. */
} Command;

typedef struct {
    int status;
    bool timed_out;
    const char *limit; /* "memory", "disk" or "output" if that was reached meanwhile. */
    Excerpt output, errors;
} Outcome;

/* The caller is sent three streams: to write stdin, and to read stdout and, unless merged, stderr.
 * If the caller goes away, the command is killed. The caller is also sent what joins the
 * sandbox's journal meanwhile, and a "command.stopped" for Ctrl-Z. */
bool command_run(Box *box, const Caller *caller, const Command *command, Outcome *outcome,
                 GError **error);

/* The same, with its start and its end in the workspace's log. */
bool command_run_logged(const Lease *lease, const Caller *caller, const Command *command,
                        Outcome *outcome, GError **error);

/* Two parts of that: the process alone, and sending the caller what has joined the journal. */
Process *command_start(const Box *box, const Command *command, GError **error);
void command_pass_journal(JournalReader *journal, const Caller *caller);

/* Sets the outcome's `limit`, if one was reached between the two looks. */
void command_note_limits(LimitsReached before, LimitsReached after, Outcome *outcome);

/* Those two events by themselves. With no `workspace_id` they log nothing. */
typedef struct {
    Store *store;
    const char *workspace_id;
    const char *role; /* As a StepSpec has it. NULL for anybody's own command. */
    char *id;
    gint64 started;
} CommandEntry;

/* `person_id` is NULL for what Paddock runs by itself. */
CommandEntry command_log_start(Store *store, const char *workspace_id, const char *const *argv,
                               const char *role, const char *person_id);
void command_log_end(CommandEntry *entry, const Outcome *outcome, bool ran);

/* A terminal that outlasts its connection. A person has one at most in each workspace.
 *
 * Only its viewer holds a lease. With none it is like any background process: it keeps nothing
 * awake, is frozen with its sandbox and ends with it. Its own thread fills the scrollback, and the
 * viewer's call empties that and types. */
#pragma once

#include "engine/command.h"
#include "engine/scrollback.h"

typedef struct Viewer Viewer;

typedef struct {
    Workspace *workspace;
    char *person_id;
    Process *process;   /* What is written to it is written under the lock. */
    GHashTable *tokens; /* The ids of all that have reached it. Under the engine's lock. */
    int stop, moved;    /* Flags. The second says that the viewer has read on, or has gone. */

    pthread_mutex_t lock; /* Guards the rest. No other is taken under it. */
    Viewer *viewer;       /* NULL while nobody is connected. */
    char *ticket;         /* With which the latest viewer can resume. */
    guint64 typed;        /* Bytes that the process was given under that ticket. */
    guint64 seen;         /* The furthest that any viewer was sent. */
    bool has_ended;
    int status;
    GError *error; /* Why it has ended with no status. */
    Scrollback scrollback;
} Shell;

struct Viewer {
    guint64 at; /* In the scrollback, which never forgets what a viewer has still to read. */
    int wake;   /* A flag: there is more, or it has ended, or another has taken over. */
};

void shell_unref(Shell *shell);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Shell, shell_unref)

/* NULL if they have none. One that has ended is kept for a while, for its last output. */
Shell *shell_find(Engine *engine, const char *workspace_id, const char *person_id);
bool shell_has_ended(Shell *shell);
/* Starts the command as the caller's shell, unless theirs is running. */
Shell *shell_open(const Lease *lease, const Caller *caller, const Command *command, GError **error);
/* Notes that the caller's token has reached it, and so could have left anything running there. */
void shell_note_token(Shell *shell, const Caller *caller);
bool shell_has_ticket(Shell *shell, const char *ticket);

void shells_close_for_token(Engine *engine, const char *token_id);
/* Kills and forgets them, without waiting. `workspace_id` and `person_id` may be NULL, for any. */
void shells_close(Engine *engine, const char *workspace_id, const char *person_id);

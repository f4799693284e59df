/* One message to an agent, and its reply. A turn runs on a thread of its own and speaks only to
 * the event log, so it goes on, and its work is kept, whatever becomes of the caller. */
#pragma once

#include "engine/workspace.h"
#include "store/sessions.h"

#define PROMPT_MAX ((size_t)8 << 20)

typedef struct {
    const char *prompt;
    const char *harness, *model; /* NULL for the session's, or else the settings'. */
    bool new_session;
} TurnRequest;

typedef struct {
    Workspace *workspace;
    SessionRow *session;
    int stop, done; /* Flags. */

    /* Final once `done` is raised. */
    GError *error;
    json_t *kept; /* From keep_changes(). NULL if that failed. */
    bool was_stopped;
    bool was_answered; /* By the model, at least once. */
} Turn;

/* Finds what would keep any turn from starting, before a workspace is made for it. */
const Harness *turn_check(const Caller *caller, const TurnRequest *request, GError **error);

Turn *turn_start(Workspace *workspace, const Caller *caller, const TurnRequest *request,
                 GError **error);
void turn_unref(Turn *turn);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Turn, turn_unref)

/* Of that session or, if NULL, of any. */
guint turns_running(Workspace *workspace, const char *session_id);

/* Stops them, waits until their work is kept, and returns how many there were. */
guint turns_stop(Workspace *workspace, const Wait *wait);

/* The same for every workspace. No turn starts once the engine's `stop` is raised. */
void turns_stop_all(Engine *engine);

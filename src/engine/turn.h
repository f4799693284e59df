/* One message to an agent and its reply, or one stay in its own terminal interface. A turn runs on
 * a thread of its own and speaks only to the event log, so it goes on, and its work is kept,
 * whatever becomes of the caller. */
#pragma once

#include "engine/console.h"
#include "engine/requests.h"
#include "engine/workspace.h"
#include "store/sessions.h"

typedef struct {
    Workspace *workspace;
    Caller *caller; /* A copy, whose waits end with `stop`. */
    const Harness *harness;
    char *session_id;
    char *model; /* NULL for the session's. */
    bool asks, wants_fresh_sandbox;

    /* A turn has either the first of these, or the other two. */
    Console *console;
    char *prompt;
    json_t *attachments;

    Requests requests;
    pthread_mutex_t logging; /* Keeps the log in step with those. */
    int stop, begun, done;   /* Flags. A turn that is done may never have begun. */
    gint64 after;            /* Its events come after this one. Set before `begun` is raised. */
    bool was_queued;

    /* Final once `done` is raised. */
    GError *error;
    json_t *kept; /* From keep_changes(). NULL if that failed. */
    bool was_stopped;
    bool was_answered; /* By the model, at least once. */
    int exit_status;   /* Of a terminal interface. */
} Turn;

Turn *turn_new(Workspace *workspace, const Caller *caller);
Turn *turn_ref(Turn *turn);
void turn_unref(Turn *turn);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Turn, turn_unref)

/* From its start to its last event, in the calling thread. */
void turn_run(Turn *turn);

/* Answers one of its requests, as requests_answer() does, and logs that. */
json_t *turn_answer(Turn *turn, const char *request_id, const char *text, GError **error);

/* One message to an agent and its reply, or one stay in its own terminal interface. A turn runs on
 * a thread of its own and speaks only to the event log, so it goes on, and its work is kept,
 * whatever becomes of the caller. */
#pragma once

#include "engine/console.h"
#include "engine/requests.h"
#include "engine/step.h"
#include "engine/workspace.h"
#include "store/sessions.h"

typedef struct Work Work;

/* What takes a place in the queue. All but the first are errands, which begin with no agent. */
typedef enum {
    TURN_MESSAGE,
    TURN_VERIFY,
    TURN_TEST,
    TURN_ENVIRONMENT,
    TURN_PREVIEW,
    TURN_REPAIR
} TurnKind;

typedef struct {
    Workspace *workspace;
    Caller *caller; /* A copy, whose waits end with `stop`. */
    TurnKind kind;
    const Harness *harness; /* NULL unless an agent may come into it. */
    char *session_id;       /* The workspace's own id, for an errand of no session's. */
    char *model;            /* NULL for the session's. */
    char *message_id;
    bool asks, wants_fresh_sandbox, wants_cold_check;
    bool waits_for_all; /* And not only for its own session. */

    /* A message has either the first of these, or the other two. */
    Console *console;
    char *prompt;
    json_t *attachments;

    /* A repair runs it again, with another prompt. `retry` is then tried in its sandbox. */
    int repair_round;
    const StepSpec *retry;
    json_t *retried;

    Requests requests;
    pthread_mutex_t logging; /* Keeps the log in step with those. */

    /* Held while a tool of Paddock's serves the agent, which can be only while `work` is set. */
    pthread_mutex_t serving;
    Work *work;
    int is_serving; /* Atomic. */
    int agent_gone; /* A flag that ends such a tool. */

    /* Flags. The agent has `replied` before any check. One that is done may never have begun. */
    int stop, begun, replied, done;
    gint64 after;        /* Its events come after this one. Set before `begun` is raised. */
    _Atomic gint64 last; /* And end with this one. 0 until that is known. */
    bool was_queued;
    gint64 replied_at; /* The latest event then. These two are set before `replied` is raised. */
    bool will_check;
    _Atomic bool is_at_work; /* Its agent may be changing files, for the message or for a repair. */

    /* Final once `done` is raised. */
    GError *error;
    json_t *kept;   /* From keep_changes(). NULL if that failed. */
    json_t *check;  /* The record of its latest, or NULL. */
    json_t *report; /* What any other errand came to. */
    gint64 cost;    /* In millionths of a dollar, with its repairs and the decisions on them. */
    bool was_stopped, changed_draft;
    bool was_answered; /* By the model, at least once. */
    int exit_status;   /* Of a terminal interface. */
} Turn;

Turn *turn_new(Workspace *workspace, const Caller *caller);
Turn *turn_ref(Turn *turn);
void turn_unref(Turn *turn);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Turn, turn_unref)

/* {user, message_id}, for the events that tell of its message. */
json_t *turn_describe_sender(const Turn *turn);

/* The agent's part, from its first event to its last, in the calling thread. */
void turn_run(Turn *turn);

/* Answers one of its requests, as requests_answer() does, and logs that. */
json_t *turn_answer(Turn *turn, const char *request_id, const char *text, GError **error);

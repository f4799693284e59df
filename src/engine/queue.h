/* Which session a message is for, and when its turn comes. A session takes one message at a time,
 * in order, and a workspace's sessions work at once. With a sandbox for each message, the whole
 * workspace takes one at a time. */
#pragma once

#include "engine/turn.h"

#define PROMPT_MAX ((size_t)8 << 20)
/* Of one workspace, running or queued. */
#define TURNS_MAX 64
/* With so many, a workspace is given no more that have had no message. */
#define CONVERSATIONS_MAX 1000

/* Any of the pointers may be NULL. */
typedef struct {
    const char *prompt;
    json_t *attachments;
    const ConsoleRequest *terminal; /* In place of those two. */
    const char *harness, *model;
    const char *session; /* An id or its start, in place of the latest. */
    bool new_session, asks;
    TurnKind kind;            /* A prompt such as /verify chooses one too. */
    bool is_cold, may_repair; /* For TURN_VERIFY. */
    const char *message_id;   /* By which a client may send it again, and have it run only once. */
} TurnRequest;

/* Finds what would keep any turn from starting, before a workspace is made for it. */
const Harness *turn_check(const Caller *caller, const TurnRequest *request, const char *provider,
                          bool has_own_login, GError **error);

/* Returns at once. A request for a terminal gets the one that is open in that session, if any, and
 * a message that is under way already gets its turn. */
Turn *turn_start(Workspace *workspace, const Caller *caller, const TurnRequest *request,
                 GError **error);

/* Oldest first, of that session or, if NULL, of any. */
GPtrArray *turns_list(Workspace *workspace, const char *session_id);
guint turns_running(Workspace *workspace, const char *session_id);

/* Stops them, waits until their work is kept, and returns how many there were. With no
 * session, it also ends and counts whatever else of the workspace is waiting for room. */
guint turns_stop(Workspace *workspace, const char *session_id, const Wait *wait);

/* The same for every workspace. No turn starts once the engine's `stop` is raised. */
void turns_stop_all(Engine *engine);

/* Not stored yet. With a NULL `harness`, it has the workspace's. */
SessionRow *session_new(const Workspace *workspace, const Caller *caller, const json_t *choices,
                        const char *harness);
/* By its id or the start of that. */
SessionRow *session_find(const Workspace *workspace, const char *text, GError **error);

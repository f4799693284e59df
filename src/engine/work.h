/* The agent's part of a turn. Only the turn's own thread touches this. */
#pragma once

#include "engine/turn.h"

typedef struct {
    Turn *turn;
    Lease *lease;
    SessionRow *session;
    Grant *grant;
    GArray *attachments; /* Of Attachment. */
    Usage used_before;   /* By the session. */
    gint64 id, number;   /* In the store, and among the workspace's turns. */
} Work;

/* Returns the agent's account of the turn, if it got as far as giving one. */
json_t *work_do(Work *work);

/* Takes `*cause`, which may be NULL. The first failure is the one to report, and any stops the
 * agent. */
void work_note_failure(const Work *work, GError **cause);
/* Takes `message`. */
void work_log(const Work *work, EventType type, json_t *message);

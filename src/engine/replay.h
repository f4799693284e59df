/* A workspace's log, as HarnessBox's routes read it. */
#pragma once

#include "engine/engine.h"

typedef struct {
    gint64 after;
    gint64 limit;           /* Of the events that are sent. */
    const char *session_id; /* NULL for all of them. */
} Replay;

/* What is stored now. */
bool replay_stored(Engine *engine, const char *workspace_id, const Caller *caller, Replay *replay,
                   GError **error);

/* That and what follows, until the workspace has failed, ended or been removed. The last thing
 * that is sent says which, and is no event of the log's. */
bool replay_to_end(Engine *engine, const char *workspace_id, const Caller *caller, gint64 after,
                   GError **error);

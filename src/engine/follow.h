/* Sends a caller the events of a workspace's log. */
#pragma once

#include "engine/turn.h"

/* Those after `after`. With `goes_on`, until the caller signals or the workspace is removed. */
bool follow_log(Engine *engine, const char *workspace_id, const Caller *caller, gint64 after,
                bool goes_on, GError **error);

/* Until the turn is done, leaving out other sessions. A signal from the caller stops the turn. */
bool follow_turn(Turn *turn, const Caller *caller, gint64 after, GError **error);

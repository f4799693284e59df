/* Sends a caller the events of a workspace's log. */
#pragma once

#include "engine/turn.h"

/* Those after `after`. With `goes_on`, until the caller signals or the workspace is removed. */
bool follow_log(Engine *engine, const char *workspace_id, const Caller *caller, gint64 after,
                bool goes_on, GError **error);

/* In both of these, a signal from the caller stops the turn. */

/* Fails with the turn's own error if it never begins. */
bool follow_await_start(Turn *turn, const Caller *caller, GError **error);
#define ITS_START (-1)
/* From after that event until the turn is done, leaving out other sessions. */
bool follow_turn(Turn *turn, const Caller *caller, gint64 after, GError **error);

/* The first few refusals, blocks and notices since it began, each once. A terminal interface has
 * no place to show them meanwhile. */
json_t *follow_remarks(const Turn *turn);

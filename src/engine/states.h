/* A workspace's states, and the one table of how it may go from one to another. */
#pragma once

#include "engine/workspace.h"

bool state_may_follow(const char *from, const char *to);

/* Stores the new state and logs it. The workspace's lock must be held. `why` is for STATE_ERROR. */
bool state_move(Workspace *workspace, const char *to, const char *why, GError **error);

/* Fails, with what to do instead, in a state from which no sandbox can start. */
bool state_check_startable(const WorkspaceRow *row, GError **error);

/* Only time in STATE_ACTIVE is metered. The first stores what has gone by so far. */
void state_record_time(Workspace *workspace);
gint64 state_active_ms(Workspace *workspace, const WorkspaceRow *row);

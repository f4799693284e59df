/* Whose model keys a workspace's sandbox spends. Any program inside can find every token there, so
 * people whose keys differ never share its processes. */
#pragma once

#include "engine/workspace.h"

/* Before a lease, with the workspace's lock held. A sandbox that has served somebody with other
 * keys is ended, or if it `is_in_use` the caller is refused. */
bool tenancy_enter(Workspace *workspace, const Caller *caller, bool is_in_use, GError **error);

/* Before answering a turn, or typing into its terminal. That takes no lease, and yet spends the
 * keys of whoever began it. */
bool tenancy_check_may_steer(Engine *engine, const char *workspace_id, const Caller *caller,
                             GError **error);
/* The same for one turn of `starter`'s, which need not have begun. */
bool tenancy_check_may_join(const Caller *starter, const Caller *caller, GError **error);

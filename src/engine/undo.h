/* Takes a workspace's last turn back: what it changed in the draft and the sandbox, and what the
 * agent remembers of it. Later changes stay, and one that conflicts makes it fail. */
#pragma once

#include "engine/workspace.h"

/* Returns {turn_number, tree, undone}, which is also logged. */
json_t *turn_undo(Workspace *workspace, const Caller *caller, GError **error);

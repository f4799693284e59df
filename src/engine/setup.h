/* The --setup commands, which run whenever a sandbox's files are made. What they change is not
 * kept, since it is there before any turn begins. */
#pragma once

#include "engine/box.h"

/* Stops at the first that fails. The error has the end of its output. */
bool setup_run(Box *box, const WorkspaceRow *row, const Caller *caller, GError **error);

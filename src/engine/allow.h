/* One more destination for a workspace: at once if its sandbox is running, and from then on. */
#pragma once

#include "engine/workspace.h"

/* Returns the rule as it is stored. */
char *workspace_allow(Workspace *workspace, const char *host, GError **error);

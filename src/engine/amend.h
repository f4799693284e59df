/* Changes to what was chosen for a workspace. They last for the rest of its life. */
#pragma once

#include "engine/workspace.h"

bool workspace_amend(Workspace *workspace, const char *name, json_t *value, GError **error);
bool workspace_amend_locked(Workspace *workspace, const char *name, json_t *value, GError **error);
/* One more destination, at once. Returns the rule as it is stored. */
char *workspace_allow(Workspace *workspace, const Caller *caller, const char *host, GError **error);

/* What a workspace is called. */
#pragma once

#include "engine/engine.h"
#include "store/workspaces.h"

/* NULL passes, and stands for a generated name. */
bool naming_check(const char *name, GError **error);
/* One that the team does not have now. */
char *naming_suggest(Engine *engine, const char *team_id, GError **error);
/* Stores the row under that name. */
bool naming_add_row(Engine *engine, WorkspaceRow *row, const char *name, GError **error);

/* What a workspace is called. */
#pragma once

#include "engine/engine.h"
#include "store/workspaces.h"

/* NULL passes, and stands for a generated name. */
bool naming_check(const char *name, GError **error);
/* Stores the row under that name. */
bool naming_add_row(Engine *engine, WorkspaceRow *row, const char *name, GError **error);

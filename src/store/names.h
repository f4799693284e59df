/* Workspaces' names for a shell's completion, when no engine is running. */
#pragma once

#include "base/json.h"
#include "store/store.h"

/* [{workspace_name}] of this machine's user. It neither makes nor migrates the database, and one
 * that it cannot read has no names. */
json_t *store_peek_names(const char *path);

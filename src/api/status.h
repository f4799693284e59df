/* A workspace as callers see it. docs/operations.md has both shapes. */
#pragma once

#include "api/call.h"

/* What the row alone can tell, so that listing many is quick. */
json_t *summarize_workspace(const Call *call, const WorkspaceRow *row);
/* As things stand now. */
json_t *describe_workspace(const Call *call, const char *id, GError **error);
/* {workspace, `key`: `value`}, for the call's own. Takes `value`, which is NULL after a failure. */
json_t *with_status(const Call *call, const char *key, json_t *value, GError **error);

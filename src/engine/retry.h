/* Starting a workspace again whose first start has failed. */
#pragma once

#include "engine/workspace.h"

/* From STATE_ERROR. `setup` takes the place of its commands, unless NULL. The first goes only as
 * far as STATE_STARTING. */
bool workspace_begin_retry(Workspace *workspace, const Caller *caller, json_t *setup,
                           GError **error);
bool workspace_retry(Workspace *workspace, const Caller *caller, json_t *setup, GError **error);

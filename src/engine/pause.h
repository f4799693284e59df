/* Pausing has two depths. A frozen sandbox keeps its processes, which use no CPU. A released one
 * keeps only its files. Any lease undoes either. A remote sandbox's files are saved on the way to
 * both, and its provider may be able to keep no processes, or no machine. */
#pragma once

#include "engine/workspace.h"

/* For these two the workspace's lock must be held. Each leaves the files synced. */
void pause_freeze(Workspace *workspace);
void pause_release(Workspace *workspace);

/* Freezes or releases it, unless it is in use. */
bool workspace_pause(Workspace *workspace, const WorkspaceRow *row, bool releases, GError **error);

/* From STATE_ERROR. `setup` takes the place of its commands, unless NULL. The first goes only as
 * far as STATE_STARTING. */
bool workspace_begin_retry(Workspace *workspace, const Caller *caller, json_t *setup,
                           GError **error);
bool workspace_retry(Workspace *workspace, const Caller *caller, json_t *setup, GError **error);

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

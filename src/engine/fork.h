/* A second workspace with the files, installs and conversations of a first. The two share their
 * checkout, so this costs what the first has changed. Its processes and its log are not copied. */
#pragma once

#include "engine/workspace.h"

/* Returns it with its sandbox running. `name` may be NULL. */
Workspace *workspace_fork(Workspace *source, const Caller *caller, const char *name,
                          GError **error);

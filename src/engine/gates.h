/* The gates through which a workspace reaches models. */
#pragma once

#include "engine/workspace.h"

/* For a sandbox of the row's, which has no name if it is a throw-away. */
Gate *gate_for_sandbox(Engine *engine, const WorkspaceRow *row, const json_t *choices,
                       const Policy *policy, const Settings *settings);
/* For the calls that the engine itself makes on its behalf, which need no sandbox. */
Gate *gate_for_engine(const Workspace *workspace, const Caller *caller, GError **error);

void gate_take_budget(Gate *gate, const json_t *choices);

/* The gates through which a workspace reaches models, and what each holds of its team's credits. */
#pragma once

#include "engine/workspace.h"

/* For the box that `spec` describes. Its hold is taken, or else ERROR_OUT_OF_CREDITS. */
Gate *gate_for_sandbox(Engine *engine, const Caller *caller, const BoxSpec *spec,
                       const json_t *choices, const Policy *policy, GError **error);
/* For the calls that the engine itself makes on its behalf, which need no sandbox. */
Gate *gate_for_engine(const Workspace *workspace, const Caller *caller, GError **error);

/* What a sandbox for that purpose would hold, if the workspace's allowances have grown so much. */
Cover sandbox_cover(const Caller *caller, Purpose purpose, gint64 growth);

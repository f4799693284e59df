/* What new work must be able to pay before it starts. Each fails with ERROR_OUT_OF_CREDITS. A
 * sandbox's own hold is its gate's. */
#pragma once

#include "engine/workspace.h"

/* For work in a sandbox that may be running already, and so has its hold. */
bool spending_admit(const Workspace *workspace, const Caller *caller, GError **error);
/* So that a start in the background is refused at once, and not left as an error. */
bool spending_admit_start(Engine *engine, const Caller *caller, GError **error);
/* So that a check is refused, and not recorded as inconclusive. */
bool spending_admit_check(const Workspace *workspace, const Caller *caller, GError **error);

/* Holds credits for one turn of an agent's, until grant_end_round(). `model` is the session's. */
bool spending_begin_round(const Workspace *workspace, const Caller *caller, Grant *grant,
                          const char *model, GError **error);

/* Holds the fee of an environment's build. It is charged only by hold_charge_build(). */
Hold *spending_hold_build(Engine *engine, const Caller *caller, const WorkspaceRow *row,
                          GError **error);

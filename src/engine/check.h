/* The clean check: what was approved, run in a new sandbox that is made from the draft's tree. */
#pragma once

#include "engine/step.h"
#include "engine/workspace.h"

/* Returns its record, which docs/checks.md describes, once that is durable. A check that cannot be
 * carried out is inconclusive. It is an error only if it cannot be begun or recorded. */
json_t *check_run(Workspace *workspace, const Caller *caller, bool is_cold, GError **error);

/* Records the end of one that a stopped engine left running. */
void check_abandon(Engine *engine, const json_t *record);

/* One of the environment's checks. It points into its arguments. */
StepSpec check_step(const json_t *environment, const char *role, const char *command,
                    const Settings *settings);

/* The same commands in the working sandbox, which is quick and proves nothing. Returns {passed,
 * steps}, which is also logged. */
json_t *check_rehearse(const Lease *lease, const Caller *caller, GError **error);

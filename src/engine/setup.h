/* Setup commands: an environment's, or those of --setup, which run whenever a sandbox's files are
 * made. What they change is not kept, since it is there before any turn begins. */
#pragma once

#include "engine/box.h"

/* Those of --setup, or NULL if --check has made them the environment's. */
const json_t *setup_chosen(const json_t *choices);

/* Stops at the first that fails, and the error has the end of its output. `folder` is as for a
 * StepSpec. Each one's result is added to `results`, which may be NULL. */
bool setup_run(Box *box, const json_t *commands, const char *folder, const Caller *caller,
               json_t *results, GError **error);

/* Tells a failure that is the environment's from one that is the draft's. No repair could mend the
 * first kind, and it proves nothing about the draft. */
#pragma once

#include "engine/command.h"
#include "engine/step.h"

/* {cause, text}, or NULL. `remarks` are the journal's events from while it ran. */
json_t *obstacle_find(const StepSpec *step, const Outcome *outcome, const char *output,
                      const json_t *remarks);

/* The part of a turn that an agent's own program takes, inside the sandbox. */
#pragma once

#include "engine/work.h"

/* The sandbox is open. Returns the agent's account of the turn, if it got as far as giving one. */
json_t *drive_agent(Work *work);

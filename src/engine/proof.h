/* All that a turn's thread does: the agent's work or the errand, the check that follows, and the
 * repairs that follow that. */
#pragma once

#include "engine/turn.h"

/* The errand that a message such as /verify stands for, or TURN_MESSAGE. `prompt` may be NULL. */
TurnKind proof_kind_of(const char *prompt);

void proof_run(Turn *turn);

/* Shows a turn as it happens. Ctrl-C stops it, and the agent's questions go to the terminal. */
#pragma once

#include "cli/command.h"

/* Makes a call that may stream a turn, and returns its result. If that has an `error`, so does
 * `error`. */
json_t *watch_turn(Invocation *invocation, const char *operation, int *ret_status, GError **error);

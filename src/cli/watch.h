/* Shows a turn as it happens. Ctrl-C stops it, and the agent's questions go to the terminal. */
#pragma once

#include "cli/command.h"

/* Makes a call that may stream a turn, and returns its result. If that has an `error`, so does
 * `error`. */
json_t *watch_turn(Invocation *invocation, const char *operation, int *ret_status, GError **error);

/* The same, where a check may follow. It asks what that leaves to a person, and the status is the
 * check's. */
json_t *watch_proof(Invocation *invocation, const char *operation, int *ret_status, GError **error);
/* Says so, if such a question is still open. */
void explain_question(const Invocation *invocation, const json_t *result);

/* Whether there is a person at a terminal. */
bool can_ask(const Invocation *invocation);

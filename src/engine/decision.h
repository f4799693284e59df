/* The decision engine: one model call that says whether a failed check may be repaired unasked. All
 * that it reads may be hostile, and the most that it can do is allow a round that is bounded
 * anyway. */
#pragma once

#include "engine/turn.h"

#define DECISION_REPAIR "repair"
#define DECISION_SUSPECT_TEST "suspect_test"
#define DECISION_OUT_OF_SCOPE "out_of_scope"

/* {decision, reason}. An answer in any other form is an error. */
json_t *decision_make(const Turn *turn, const json_t *check, GError **error);
json_t *decision_parse(const char *answer, GError **error);

/* Claude Code's own figures for cost and context, as events. */
#pragma once

#include "harness/harness.h"

/* `answer` is the model's latest message in the turn, or NULL. */
void claude_usage_report(const json_t *result, const json_t *answer, int turns, Exchange *exchange);

/* What a model call costs. */
#pragma once

#include "base/json.h"
#include "store/usage.h"

/* Sets the cost, and marks it as an estimate if the price is a guess. `own` are the settings'. */
void prices_apply(const json_t *own, const char *model, Usage *usage);

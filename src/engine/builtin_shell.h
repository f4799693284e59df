/* The builtin agent's Bash. */
#pragma once

#include "engine/builtin_tools.h"

/* Any status but 0 is a failure, whose message has the output. */
char *builtin_run(const Toolbox *toolbox, const json_t *input, GError **error);

/* Commands whose first argument chooses an operation, as in `paddock user add`. */
#pragma once

#include "cli/invocation.h"

typedef struct {
    const char *name; /* "" is the command with no argument. */
    const char *usage, *operation;
    ResultPrinter *print;
    const char *arguments[2]; /* The parameters that further arguments become. */
    guint least;              /* Of those. */
} Action;

/* `actions` ends in a NULL name. */
int actions_run(Invocation *invocation, const Action *actions, GError **error);

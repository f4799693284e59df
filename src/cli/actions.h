/* Commands whose first argument chooses an operation, as in `paddock user add`. */
#pragma once

#include "cli/command.h"

typedef struct {
    const char *name; /* "" is the command with no argument. */
    const char *usage, *operation;
    void (*print)(const json_t *result);
    const char *arguments[2]; /* The parameters that further arguments become. */
    guint least;              /* Of those. */
} Action;

/* `actions` ends in a NULL name. */
int actions_run(Invocation *invocation, const Action *actions, GError **error);

typedef struct {
    const char *heading, *key;
} Column;

/* `columns` ends in a NULL heading. Values are printed as they are, and times to the minute. */
void print_table(const json_t *rows, const Column *columns);

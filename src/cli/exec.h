/* Joins our streams, signals and terminal to those of a program in a sandbox. */
#pragma once

#include "cli/command.h"

/* Returns the call's result once the program's output has all been passed on. */
json_t *join_program(Invocation *invocation, const char *operation, int *ret_status,
                     GError **error);

/* From argv to an Invocation. Every mistake is ERROR_INVALID. */
#pragma once

#include "cli/command.h"

/* argv[0] is the command's name. */
bool options_parse(Invocation *invocation, int argc, char **argv, GError **error);

char *option_param(const Option *option);
bool option_repeats(const Option *option);
/* As if it had been typed with that value. */
bool option_set(Invocation *invocation, const Option *option, const char *text, GError **error);

/* Sets a parameter that must be text. */
bool invocation_set_text(Invocation *invocation, const char *param, const char *text,
                         GError **error);

/* Takes the first argument, if there is one, as the workspace. */
bool invocation_take_workspace(Invocation *invocation, GError **error);

/* All that most commands do: takes the workspace, makes the call, and prints its result as JSON or
 * with `print`. */
int invocation_report(Invocation *invocation, const char *operation,
                      void (*print)(const json_t *result), GError **error);

/* From argv to an Invocation. Every mistake is ERROR_INVALID. */
#pragma once

#include "cli/command.h"

/* argv[0] is the command's name. */
bool options_parse(Invocation *invocation, int argc, char **argv, GError **error);

char *option_param(const Option *option);
bool option_repeats(const Option *option);
/* As if it had been typed with that value. */
bool option_set(Invocation *invocation, const Option *option, const char *text, GError **error);

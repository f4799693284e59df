/* The steps that commands share: from their arguments to a call, and from its result to stdout. */
#pragma once

#include "cli/command.h"

/* Sets a parameter that must be text. */
bool invocation_set_text(Invocation *invocation, const char *param, const char *text,
                         GError **error);
/* Takes the first argument, if there is one, as the workspace. */
bool invocation_take_workspace(Invocation *invocation, GError **error);
/* Takes `program`, if there is one, as "argv". */
void invocation_take_program(Invocation *invocation);

typedef void ResultPrinter(const json_t *result);

/* As JSON if that was asked for, and otherwise with `print`. NULL prints nothing. */
void invocation_print(const Invocation *invocation, const json_t *result, ResultPrinter *print);

/* All that most commands do: takes the workspace, makes the call, and prints its result. */
int invocation_report(Invocation *invocation, const char *operation, ResultPrinter *print,
                      GError **error);

/* How checks and their commands are shown. */
#pragma once

#include "cli/terminal.h"

/* Of a command's output, indented and without its colours. */
void print_last_lines(const char *text);

/* "Check: ...", with what to change or to look at. Nothing for a JSON null. */
void print_check(const json_t *check);

/* As `verify` exits. */
int status_of_check(const json_t *check);

/* Help, from the table of commands. */
#pragma once

#include <stdio.h>

#include "cli/command.h"

/* Paragraphs that the manual pages have too. */
extern const char help_purpose[], help_workspace[];

void help_overview(FILE *out);
void help_command(const Command *command);

/* Help, from the table of commands. */
#pragma once

#include <stdio.h>

#include "cli/command.h"

void help_overview(FILE *out);
void help_command(const Command *command);

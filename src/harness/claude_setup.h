/* Claude Code's command line, and its managed settings, which no other settings can override. */
#pragma once

#include "harness/harness.h"

void claude_manage(const Management *management, GHashTable *files);
char **claude_command(const Harness *harness, const AgentOptions *options, char ***environment);

/* Codex's command line, and its requirements, which no other settings can override. */
#pragma once

#include "harness/harness.h"

void codex_manage(const Management *management, GHashTable *files);
char **codex_command(const Harness *harness, const AgentOptions *options, char ***environment);

/* A security policy as Claude Code's managed settings, which no other settings can override. */
#pragma once

#include "harness/harness.h"

void claude_manage(const Management *management, GHashTable *files);

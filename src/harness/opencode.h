/* OpenCode, over ACP. data/opencode_plugin.js supplies what that lacks. */
#pragma once

#include "harness/harness.h"

extern const Harness opencode_harness;

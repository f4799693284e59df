/* Claude Code, as one long-lived process that speaks stream-json both ways. */
#pragma once

#include "harness/harness.h"

extern const Harness claude_harness;

/* Codex, as one long-lived `codex app-server` with one thread. */
#pragma once

#include "harness/harness.h"

extern const Harness codex_harness;

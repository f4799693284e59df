/* The engine's end of an agent's pre-tool hook. */
#pragma once

#include "engine/journal.h"
#include "policy/security.h"

/* A larger call is blocked, and so is one beyond these for all that are under way. */
#define HOOK_INPUT_MAX ((size_t)32 << 20)
#define HOOK_VALUES_MAX 32768
#define HOOK_INPUTS_MAX (64 << 20)
#define HOOK_CALLS_MAX 32

typedef struct {
    Policy *policy;
    Journal *journal;
    int calls, held; /* Atomic. The second is in bytes. */
} Guard;

Guard *guard_new(Policy *policy, Journal *journal);
void guard_unref(Guard *guard);
/* Takes `fd`. Does not block. */
void guard_accept(Guard *guard, int fd, Workers *workers);
/* For each tool's result. An agent refuses a tool that is denied altogether without asking its
 * hook, so such blocks are logged from here. */
void guard_observe_tool(Guard *guard, const char *tool);

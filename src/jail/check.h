/* The jail has no way back: any step that fails is reported, and nothing runs. */
#pragma once

#include "wire/jail_protocol.h"

#define EXIT_JAIL_FAILED 3

/* Sends errno and what was being done to the engine, and exits. */
_Noreturn void jail_fail(JailStage stage, const char *action, const char *subject);

static inline int check(long result, JailStage stage, const char *action, const char *subject)
{
    if (result < 0)
        jail_fail(stage, action, subject);
    return (int)result;
}

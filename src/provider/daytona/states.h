/* A sandbox's state, which changes only some time after Daytona has been asked. */
#pragma once

#include "provider/hosted/api.h"

typedef enum {
    PHASE_RISING,
    PHASE_STARTED,
    PHASE_SINKING,
    PHASE_STOPPED,
    PHASE_BROKEN,
    PHASE_GONE,
} Phase;

Phase phase_of(const json_t *sandbox);
/* Says why it is broken. Returns false. */
bool phase_fail(const json_t *sandbox, GError **error);

/* Waits until it is PHASE_STARTED or PHASE_STOPPED, and asks for that if need be. `progress` may be
 * NULL. */
bool phase_reach(const Hosted *hosted, const char *id, Phase goal, const Progress *progress,
                 const Wait *wait, GError **error);

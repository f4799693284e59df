/* One command of an environment's or of --setup, run with nobody attached. */
#pragma once

#include "engine/box.h"

typedef struct {
    const char *role;    /* "setup", "service", "check", or "test" in a working sandbox. */
    const char *command; /* For `sh -ec`. */
    const char *folder;  /* From the top of the project. NULL for where commands start. */
    guint seconds;
    guint64 output_max;      /* 0 for none. */
    const char *const *argv; /* If set, this runs in its place. */
} StepSpec;

/* Logs it, and returns {role, command, exit_status, duration_ms, output, output_bytes, obstacle}.
 * The last is null unless it failed for a reason that lies in the environment, and is then {cause,
 * text}, where the text says what to change. Only a cancelled wait or a lost sandbox is an error.
 */
json_t *step_run(Box *box, const StepSpec *step, const Wait *wait, GError **error);

static inline bool step_passed(const json_t *result)
{
    return json_is_integer(json_object_get(result, "exit_status")) &&
           json_get_integer(result, "exit_status") == 0;
}

/* Adds it to `results`, and fails unless it passed, with its last words and its obstacle. A NULL
 * `result` has set the error already. */
bool step_require(json_t *result, json_t *results, GError **error);

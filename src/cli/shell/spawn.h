/* Runs a command as part of our own job, and waits for it. One that fails has said why itself, so
 * `error` is set only if it could not be started. Each of these ends `argv` with its NULL. */
#pragma once

#include "base/error.h"

bool spawn_in_front(GPtrArray *argv, GError **error);
/* The same, with `text` as its stdin. */
bool spawn_fed(GPtrArray *argv, const char *text, GError **error);
/* Returns what it printed, less the newline. */
char *spawn_for_line(GPtrArray *argv, GError **error);
/* With the control codes in its output spelled out. */
bool spawn_made_harmless(GPtrArray *argv, GError **error);

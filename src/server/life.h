/* An engine's process, from locking its state folder until it is idle or is told to stop. */
#pragma once

#include "base/error.h"

/* Sets the umask, limits and signals. Returns a descriptor that is readable once a signal has asked
 * the process to stop. */
int life_prepare_process(void);

/* Closes `*ready` once the engine listens. It can fail only before that. */
bool life_run(const char *folder, const char *settings_file, int *ready, GError **error);

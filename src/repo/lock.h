/* Locking a folder. Unlike a blocking flock(2), this has a deadline and can be cancelled. */
#pragma once

#include "base/error.h"
#include "wire/io.h"

/* Excludes others, in any process, until the descriptor is closed. */
int folder_lock(const char *path, const Wait *wait, GError **error);

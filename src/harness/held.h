/* What an agent has left with us for later, such as its requests and unfinished calls. Each may be
 * as large as a line, so a limit on their number alone would bound nothing. */
#pragma once

#include "base/json.h"

/* Of each collection, in bytes of memory. */
#define HELD_MAX ((size_t)32 << 20)

/* Whether `more` may join the object or array `held`, under `key`, which may be NULL. */
bool held_has_room(const json_t *held, size_t count_max, const char *key, const json_t *more);

/* Some of an object's members. */
#pragma once

#include "base/json.h"

/* A new object with those members of `source` that it has. */
json_t *json_pick(const json_t *source, const char *const *keys);

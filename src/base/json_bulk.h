/* Parsed, the three bytes of `{},` take some 250, so a limit on JSON's size is none on memory. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* For a model's request or an agent's line. A long conversation has some tens of thousands. */
#define JSON_VALUES_MAX ((size_t)1 << 18)

/* Whether parsing it could make more than about that many values. It need not be valid. */
bool json_is_bulky(const void *text, size_t size, size_t values_max);

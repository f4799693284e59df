/* Finds the project that a person stands in, and what its manifests suggest. */
#pragma once

#include "environment/place.h"

/* The members for environment_new(), or NULL if nothing suggests a check. It looks from `from` up
 * to `top`, which is at or above it. */
json_t *detect_environment(Place from, Place top);

/* Recognises setup commands as people type them. */
#pragma once

#include "environment/place.h"

/* The inputs with which the setup of a normal environment surely works as typed. Empty if there
 * is any doubt. */
json_t *spellings_inputs(Reading *reading, const json_t *environment);

/* All that the engine learns of a client's environment. None of it goes into a sandbox as it is. */
#pragma once

#include "base/json.h"

/* A list of NAME=VALUE. */
json_t *variables_for_engine(void);

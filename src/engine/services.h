/* An environment's services, which start afresh in each sandbox and end with it. */
#pragma once

#include "engine/box.h"

/* In order, each once the one before it is ready. `results` is as for setup_run(). */
bool services_start(Box *box, const json_t *environment, const Caller *caller, json_t *results,
                    GError **error);

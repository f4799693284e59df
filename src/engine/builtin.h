/* Paddock's own agent. It runs here, and drives the sandbox from outside. */
#pragma once

#include "engine/work.h"

/* As drive_agent(), but the sandbox is opened only if a tool needs it. */
json_t *builtin_work(Work *work);

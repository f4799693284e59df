/* Starting, signalling and reaping the sandbox's processes. */
#pragma once

#include "wire/frame.h"
#include "wire/loop.h"

/* Reaps every child from now on, orphans included: the guest is usually pid 1. */
bool processes_watch(Loop *loop);

/* Fails only if the request is malformed. A command that cannot start says so on its stderr. */
bool processes_spawn(Loop *loop, Frame *request);

/* Remote machines that no sandbox is in, after a crash or a failure. One that has a workspace's
 * files gives them up first, and then all are removed. The engine has no credentials of its own, so
 * this waits for a caller. */
#pragma once

#include "engine/engine.h"

bool strays_clear(Engine *engine, const Caller *caller, GError **error);
/* The same in the background, if there are any, unless it has just been tried as things stand. */
void strays_tend(Engine *engine, const Caller *caller);

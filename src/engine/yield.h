/* An idle workspace gives its place to whoever is waiting for one. */
#pragma once

#include "engine/engine.h"

/* Has the next one make way, in the background. Returns when to look again. */
gint64 yield_tend(Engine *engine);

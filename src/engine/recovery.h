/* Puts right what an engine that was killed left behind. Its sandboxes ended with it. */
#pragma once

#include "engine/engine.h"

bool recovery_run(Engine *engine, GError **error);

/* For an engine that has no work left, and so leaves the next nothing to look for. */
void recovery_waive(const Engine *engine);

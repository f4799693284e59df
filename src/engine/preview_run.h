/* A preview's own thread. */
#pragma once

#include "engine/preview.h"

/* From its first event to its last. All of its flags are raised by the end. */
void preview_run(Preview *preview);

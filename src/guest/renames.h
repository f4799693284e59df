/* Makes rename(2) of a folder work on an overlay, as `git mv` needs. The kernel holds each rename
 * while the guest lifts its source if need be (lift.h), and then carries it out as it was asked.
 * Nothing is decided here, so it does not matter that a path could change in between. */
#pragma once

#include <stdbool.h>

#include "wire/loop.h"

/* For this process and all that it starts from now on. */
bool renames_watch(Loop *loop);

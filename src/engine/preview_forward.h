/* A preview on a port of its person's own machine. Their client carries each connection here, and
 * it meets the same proxy as one that came by a link. */
#pragma once

#include "engine/preview.h"

/* Sends the caller one duplex stream, and speaks HTTP on it until that ends. */
bool preview_forward(Preview *preview, const Caller *caller, GError **error);

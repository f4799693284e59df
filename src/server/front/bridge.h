/* Operations that pass streams. The handler gets a thread and a framed door, as on the socket, and
 * this thread is its client on the peer's behalf. docs/api.md has the WebSocket's messages. */
#pragma once

#include "server/front/visit.h"

/* `input` is a string for its first stream, or NULL. */
void bridge_call(Visit *visit, const Call *call, const json_t *input);

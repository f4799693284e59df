/* Answering a caller in frames, as wire/call_protocol.h has them. */
#pragma once

#include "engine/caller.h"
#include "engine/engine.h"

/* Makes `fd` the caller's door. */
void framed_attach(Caller *caller, int fd);

/* Sends the last frame: the result, or else the error. */
void framed_reply(Engine *engine, int fd, const json_t *result, const GError *error);

/* The whole of one call, from the hello on. `caller` says who it is. What the request says of its
 * folder and variables is believed only if they are local. */
void framed_serve(Engine *engine, int fd, Caller *caller);

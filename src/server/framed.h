/* Answering a caller in frames, as wire/call_protocol.h has them. */
#pragma once

#include "engine/caller.h"
#include "engine/engine.h"

/* A door within this process: two joined sockets that do not block. */
bool framed_open_door(int *ret_near, int *ret_far, GError **error);
/* Makes `fd` the caller's door. */
void framed_attach(Caller *caller, int fd);

json_t *framed_receive(int fd, const Wait *wait, GError **error);

/* Takes the folder and variables from a request's "caller", who must be on this machine. */
bool framed_read_whereabouts(Caller *caller, const json_t *about, GError **error);

/* Sends the last frame: the result, or else the error. `engine` may be NULL. */
void framed_reply(Engine *engine, int fd, const json_t *result, const GError *error);

/* Says hello on a new connection, without waiting. */
bool framed_greet(int fd);
/* The rest of one call from this machine. `caller` says who it is. */
void framed_serve(Engine *engine, int fd, Caller *caller);

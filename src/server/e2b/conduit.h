/* An operation that passes one stream. It gets a thread and a framed door, as on the socket. */
#pragma once

#include "server/e2b/inquiry.h"

typedef struct Conduit Conduit;

/* Takes `params`, and returns once the stream is there. */
Conduit *conduit_open(const Inquiry *inquiry, const char *operation, json_t *params,
                      GError **error);
/* It does not block. */
int conduit_stream(const Conduit *conduit);
/* Closes the stream, and waits for the result. */
json_t *conduit_finish(Conduit *conduit, GError **error);

/* Cancels the operation if it is still running. */
void conduit_free(Conduit *conduit);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Conduit, conduit_free)

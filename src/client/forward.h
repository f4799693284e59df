/* A port on this machine's loopback that leads to the caller's preview. */
#pragma once

#include "base/json.h"
#include "client/connection.h"

/* Returns the listener, or -1. Port 0 is any free one, and `*port` is set to that. */
int forward_listen(guint16 *port, GError **error);

/* Carries each connection by a call of its own. `preview` is as the engine describes it. Returns
 * the details of the event with which it has ended. */
json_t *forward_serve(const Client *client, int listener, const json_t *preview, GError **error);

/* Reaching a server inside a sandbox. */
#pragma once

#include "sandbox/sandbox.h"

/* The TCP ports that are listened on, as guint16. None if the guest does not say. */
GArray *sandbox_list_ports(Sandbox *sandbox, const Wait *wait);

/* A stream to that port of localhost, which does not block. It just ends if nothing listens there.
 * -1 if no stream can be made. */
int sandbox_dial(Sandbox *sandbox, guint16 port);

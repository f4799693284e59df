/* A client's half of an upload. intake.h has the server's, and the order of what is said. */
#pragma once

#include "repo/capture.h"
#include "repo/courier.h"

/* Sends what the server lacks of the capture, and of the tree `included`, which may be NULL. The
 * server can make that less, and never more. */
bool sending_send(Courier *courier, const Capture *capture, const char *included, GError **error);

/* The events in which envd tells of a process, each in an envelope (http/envelope.h). */
#pragma once

#include "base/json.h"

/* What a process printed, from the whole answer to Process/Start. A stream that stops before the
 * process does is ERROR_UNAVAILABLE. */
GString *events_output(const char *bytes, size_t size, GError **error);

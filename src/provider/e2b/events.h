/* Connect's streams in JSON, as envd has them: each message is a flag, a length and its text. */
#pragma once

#include "base/json.h"

GBytes *events_wrap(const json_t *message);

/* What a process printed, from the whole answer to Process/Start. A stream that stops before the
 * process does is ERROR_UNAVAILABLE. */
GString *events_output(const char *bytes, size_t size, GError **error);

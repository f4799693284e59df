/* The messages of a Connect stream in JSON. Each is a byte of flags, a length and its text. */
#pragma once

#include "base/json.h"
#include "wire/bytes.h"

#define ENVELOPE_LAST 2

GBytes *envelope_wrap(guint8 flags, const json_t *message);

/* Takes the first message off `in`, which must be an object of at most `size_max` bytes. While it
 * is not whole, `in` and `*ret` stay as they are. What cannot become one fails at once. */
bool envelope_take(Reader *in, size_t size_max, guint8 *ret_flags, json_t **ret, GError **error);

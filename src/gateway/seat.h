/* How much a sandbox's model calls take of the engine at once. A token has so many seats, and the
 * requests in all the seats of a gate have so many bytes. */
#pragma once

#include "gateway/gate.h"

/* Of one request. It is the Messages API's own limit. */
#define MODEL_REQUEST_MAX ((size_t)32 << 20)
#define SEATED_BYTES_MAX (2 * MODEL_REQUEST_MAX)

/* All zeros unless it is taken. */
typedef struct {
    Grant *grant;
    size_t bytes;
} Seat;

/* A token's calls that find no room get it in the order in which they came. */
bool seat_take(Seat *seat, Grant *grant, size_t bytes, const Wait *wait);
/* For a request that has turned out to be smaller. */
void seat_shrink(Seat *seat, size_t bytes);
/* Does nothing if it is not taken. */
void seat_leave(Seat *seat);

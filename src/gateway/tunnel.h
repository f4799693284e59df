/* Carries a connection that has been allowed, both ways, in the calling thread. */
#pragma once

#include "gateway/plain_http.h"
#include "wire/io.h"

typedef enum { TUNNEL_CLOSED, TUNNEL_BROKEN, TUNNEL_REFUSED } TunnelEnd;

/* `first` is sent out before all else, and is emptied. What follows it passes through `http`,
 * unless that is NULL. */
TunnelEnd tunnel_run(int inside, int outside, Buffer *first, PlainHttp *http, const Wait *wait);

/* The front's connections: letting them in, and seeing that none holds anything for long. */
#pragma once

#include "server/front/front.h"

#define BODY_MS 60000
#define PING_MS 15000
/* How often peers_tend() is due. */
#define TICK_MS 1000

/* These four are for the front's own thread. */

void peers_accept(Front *front);
/* Cuts those that are late, and pings quiet streams. */
void peers_tend(Front *front);
/* Cuts those whose token no longer gives what it did. */
void peers_check_passes(Front *front);

/* Returns once all have left. Requests that end by themselves have until `finishing` is over. */
void peers_dismiss(Front *front, const Wait *finishing);

/* These are for the peer's thread, in this order for each request. */

/* `pass` is copied, and is NULL for a page that needs none. */
bool peer_begin(Peer *peer, const Pass *pass, GError **error);
/* The body has come, and the answer may take as long as it must. */
void peer_work(Peer *peer, bool is_endless);
/* The answer is ready, and only has to be taken. */
void peer_rest(Peer *peer);
void peer_finish(Peer *peer);

/* `paddockd connect URL`. To a client it is the engine, for one call, which it takes to a server.
 * It does the parts that touch the client's folder itself, and it alone chooses what those are. */
#pragma once

/* The client is on `door`. */
void connect_serve(const char *url, int door);

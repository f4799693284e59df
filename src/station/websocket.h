/* The way to the station where a provider has a proxy for HTTP, and no other stream. */
#pragma once

#include <stdbool.h>

/* Takes one connection, which does not block, and returns an exit status once that has ended. */
int websocket_serve(int fd);
/* After the handshake: the bytes of its messages go to `station`, and the other way. */
void websocket_carry(int fd, int station);

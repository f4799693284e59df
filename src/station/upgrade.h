/* The server's half of a WebSocket handshake. The guest is static and has libc alone. */
#pragma once

#include <stdbool.h>

#include "wire/io.h"

#define UPGRADE_PROOF_SIZE 29

/* Sec-WebSocket-Accept, for a key of 24 characters. */
void upgrade_prove(const char *key, char ret[UPGRADE_PROOF_SIZE]);
/* Reads a request, and answers it with 101 or else with 426. */
bool upgrade_accept(int fd, const Wait *wait);

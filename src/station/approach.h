/* The station from the outside, and the machine's network from the inside. */
#pragma once

#include <stdint.h>

/* A stream to the station in the current folder, which may be just starting. It does not block. */
int approach_station(void);
/* Joins stdin and stdout to that. */
int approach_relay(void);

/* Prints "reached" or "blocked". */
int approach_probe(const char *address, uint16_t port);

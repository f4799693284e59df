/* Ports inside the sandbox whose connections go to the engine. */
#pragma once

#include "wire/link.h"

/* Takes a GUEST_LISTEN. */
bool ports_listen(Loop *loop, Link *link, const Frame *request);
bool ports_open(Loop *loop, Link *link, uint32_t address, uint16_t port);

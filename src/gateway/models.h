/* The model gateway. It takes a sandbox's call, swaps its token for the real key, and streams the
 * answer back. Each request is built anew from listed parts, and nothing of it is stored. */
#pragma once

#include "gateway/gate.h"

/* Takes `fd`, and serves it on a thread of its own. Does not block. */
void models_accept(Gate *gate, int fd, Workers *workers);

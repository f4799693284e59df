/* The program inside every sandbox. It does what the engine asks and decides nothing. */
#pragma once

#include "guest/network.h"

/* Serves the link on `in` and `out` until it ends, and returns an exit status. */
int guest_serve(int in, int out, bool passes_fds, NetworkMode network);

/* Streams that have turned out to be large, and are then worth wider pipes and splice. */
#pragma once

#include <fcntl.h>
#include <stddef.h>

/* All of a user's pipes share one allowance in the kernel, so a small stream must not widen any. */
#define BULK_AFTER ((size_t)4 << 20)
#define BULK_PIPE_BYTES (1 << 20)

/* Each hop then moves more for one wake-up. Past the allowance, the pipe stays as it is. */
static inline void bulk_widen(int pipe)
{
    if (fcntl(pipe, F_GETPIPE_SZ) < BULK_PIPE_BYTES)
        fcntl(pipe, F_SETPIPE_SZ, BULK_PIPE_BYTES);
}

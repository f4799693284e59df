/* One connection to a shell. Both directions are counted in bytes, so the next connection can go on
 * exactly where this one was cut. docs/api.md has the client's part. */
#pragma once

#include "engine/shell.h"

typedef struct {
    const char *ticket; /* NULL to take the shell over, and be shown all that it still has. */
    guint64 after;      /* With a ticket: the position that was reached. */
    uint32_t window;    /* 0 to leave it. */
} Joining;

/* Sends the caller two streams, for their keyboard and their screen, and then a "shell.joined". It
 * succeeds if they see the shell to its end. `lease` may be NULL for a shell that has ended. */
bool shell_view(Shell *shell, const Lease *lease, const Caller *caller, const Joining *joining,
                int *ret_status, GError **error);

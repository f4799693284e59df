/* The sandbox's side of the network. None of this is a defence: a sandbox has no route out, and
 * this only leads what its programs try to the guest, and so to the engine. */
#pragma once

#include <stdbool.h>

typedef enum {
    NETWORK_NONE,
    /* All TCP and DNS that is bound for elsewhere arrives at SANDBOX_PORT. */
    NETWORK_DIVERTED,
    /* Without nftables: the guest listens at each address and port that it has given out. */
    NETWORK_LISTENING,
} NetworkMode;

/* Sets up the current network namespace. It needs CAP_NET_ADMIN there, and /proc, and nothing of
 * the jail. NETWORK_NONE is a failure, with errno set. */
NetworkMode network_set_up(bool may_divert);

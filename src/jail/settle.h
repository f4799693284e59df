/* Where the native sandbox cannot nest, as in a default container, the machine is the sandbox. Root
 * sets it up with CAP_NET_ADMIN, CAP_CHOWN, CAP_SETUID and CAP_SETGID, and is then given up. */
#pragma once

#include "jail/jail.h"

/* Returns the network's word, as the guest's user. */
const char *settle_in_place(const Frame *request, NetworkSetUp *set_up_network);

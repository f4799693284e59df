/* Builds a native sandbox for the request on stdin (wire/jail_protocol.h), and leaves the guest
 * running in it as pid 1. This is the only code of Paddock's that holds capabilities. */
#pragma once

#include <stdbool.h>

/* Run in the new namespaces, with capabilities. Returns a word for the guest, or NULL. */
typedef const char *NetworkSetUp(bool may_divert);

int jail_start(const char *carrier, NetworkSetUp *set_up_network);

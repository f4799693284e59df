/* Builds a native sandbox for the request on stdin (wire/jail_protocol.h), and leaves the guest
 * running in it as pid 1. This folder has the only code of Paddock's that uses capabilities. */
#pragma once

#include "jail/plan.h"

/* Run in the new namespaces, with capabilities. Returns a word for the guest, or NULL. */
typedef const char *NetworkSetUp(bool may_divert);

int jail_start(const char *carrier, NetworkSetUp *set_up_network);
/* The same, for a request that has been read. */
int jail_build(Plan *plan, const char *carrier, NetworkSetUp *set_up_network);

/* No new privileges, and the seccomp filters. */
void jail_filter(const Plan *plan);

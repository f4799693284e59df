/* Builds a sandbox in a remote machine, for the requests on stdin (wire/station_protocol.h). Its
 * folder is the current one. */
#pragma once

#include "jail/jail.h"

/* Returns the network's word once this process is to be the guest, in place. Otherwise it returns
 * NULL, once any nested sandbox has ended. */
const char *porter_run(NetworkSetUp *set_up_network);

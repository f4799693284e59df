/* The daemon in a remote machine (wire/station_protocol.h). It holds the sandbox's secret and its
 * tether, runs as another user than the workload or outside its sandbox, and reads none of what it
 * carries. Its folder is the current one. */
#pragma once

#include <stdint.h>

/* Does nothing if one is running. It goes into the background, unless it is a container's first
 * process. `port` may be 0. It ends once nobody has been connected for `patience_seconds`. */
int station_run(uint16_t port, unsigned patience_seconds);

/* Ends any that is running, with its sandbox, and removes the folder. */
int station_remove(void);

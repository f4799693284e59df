/* `paddockd unpack`. An archive is a stranger's work and the engine holds keys, so the engine runs
 * this in a sandbox. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* In the working folder, afterwards. The second is a JSON list of NAME=VALUE. */
#define IMPORTED_ROOT "root"
#define IMPORTED_VARIABLES "variables.json"

/* Takes a root file system as a tar, or an archive from `docker save`, or an OCI layout as one. */
bool rootfs_import(int archive, GError **error);

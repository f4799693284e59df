/* From a tar archive, compressed or not, into a root file system. Paths resolve as they would for a
 * program whose root that is. Owners, set-id bits and devices are left behind. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* In a container image's layer, names that begin with .wh. remove what earlier layers put. */
bool layer_unpack(int archive, int root, bool has_whiteouts, GError **error);
/* Opens a path that is absolute in `root`. */
int layer_open(int root, const char *path, int flags);

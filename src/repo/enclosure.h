/* What --include names, as a tree of its own that can be uploaded. */
#pragma once

#include "repo/capture.h"

/* Stores it among the capture's objects. Each of `paths` counts from `here` if that is in the
 * project, and is replaced by its path from the project's top. */
char *enclosure_make(const Capture *capture, const char *here, char **paths, GError **error);

/* The last step of an apply: finished files take their places, all of them or none. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* Where in the staging folder the new files are, each under its own path. */
#define LANDING_FILES "new"

/* Each of `paths` with the status of the file or link that is there, or NULL. */
GHashTable *landing_survey(int root, GHashTable *paths);

/* The paths at which something that `changes` do not remove stands in their way. */
GHashTable *landing_obstacles(int root, const GPtrArray *changes);

/* Never follows a link. What is displaced ends up in `staging`, and a failure moves it back.
 * It is a failure if a file is no longer as it was `found`, as when an editor has just saved. */
bool landing_perform(int root, int staging, GHashTable *found, const GPtrArray *changes,
                     mode_t umask, GError **error);

/* The last step of an apply: finished files take their places, all of them or none. */
#pragma once

#include "repo/intent.h"

/* Each of `paths` with the status of the file or link that is there, or NULL. */
GHashTable *landing_survey(int root, GHashTable *paths, GError **error);

/* The paths, in order, at which something that `changes` do not remove stands in their way. */
GPtrArray *landing_obstacles(int root, const GPtrArray *changes, GError **error);

/* The new files must be in the intent's staging folder. Never follows a link. It is a failure if a
 * file is no longer as it was `found`, as when an editor has just saved. */
bool landing_perform(Intent *intent, GHashTable *found, const GPtrArray *changes, mode_t umask,
                     GError **error);

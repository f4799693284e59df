/* Root file systems. One that has lost its name stays for as long as a workspace uses it. */
#pragma once

#include "base/json.h"
#include "store/store.h"

/* Durable. It takes the name from any image that had it. */
bool store_add_image(Store *store, const char *id, const char *team_id, const char *name,
                     const json_t *description, GError **error);
/* [{image_id, name, created_at, description, workspaces: [name]}], by name. NULL is every team's.
 */
json_t *store_images(Store *store, const char *team_id, GError **error);
/* Durable. */
bool store_remove_image(Store *store, const char *id, GError **error);

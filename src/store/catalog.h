/* The projects that a team has saved: a remote or an upload under a name, with settings for its
 * workspaces. Two may share a remote, and then its mirror and its environment. Each is a JSON
 * object, in the shape that docs/api.md gives, with `upload_id`: the project that has its files. */
#pragma once

#include "base/json.h"
#include "store/store.h"

/* Of one team. */
#define CATALOG_MAX 1000

/* Among a workspace's choices: the id of the one that it was made from. */
#define CHOICE_PROJECT "project"

/* Oldest first. */
json_t *catalog_list(Store *store, const char *team_id, GError **error);
/* By its id or, failing that, its name. */
json_t *catalog_find(Store *store, const char *team_id, const char *text, GError **error);

/* Adds or replaces it, durably. It is ERROR_CONFLICT if another has its name. */
bool catalog_save(Store *store, const char *team_id, const json_t *project, GError **error);
/* It is ERROR_CONFLICT while it has a workspace. */
bool catalog_remove(Store *store, const json_t *project, GError **error);

/* Model keys and git tokens, sealed. Each is {key_id, team_id, person_id, user, kind, address,
 * created_at, sealed}, and a team's has no person. */
#pragma once

#include "base/json.h"
#include "store/store.h"

#define KEY_KIND_GIT "git"

/* Durable. It takes the place of its owner's of that kind, or for git of that kind and address. */
bool store_set_key(Store *store, const json_t *key, GError **error);
bool store_remove_key(Store *store, const char *id, GError **error);

/* The person's, and then the team's. A NULL kind is every kind. */
json_t *store_keys(Store *store, const char *team_id, const char *person_id, const char *kind,
                   GError **error);

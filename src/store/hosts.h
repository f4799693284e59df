/* The hosts that a team has allowed for all of its workspaces. */
#pragma once

#include "base/json.h"
#include "store/store.h"

/* Of one team. */
#define TEAM_HOSTS_MAX 200

/* By name, each {host, user, created_at, by_operator}. */
json_t *store_hosts(Store *store, const char *team_id, GError **error);

/* Both are durable. `host` is as host_rule_text() gives it. One that is there stays as it is. */
bool store_add_host(Store *store, const char *team_id, const char *person_id, const char *host,
                    GError **error);
bool store_remove_host(Store *store, const char *team_id, const char *host, GError **error);

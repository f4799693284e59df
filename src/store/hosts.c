#include "store/hosts.h"

#include "base/ids.h"
#include "store/query.h"

json_t *store_hosts(Store *store, const char *team_id, GError **error)
{
    g_auto(Query) query =
        query_start(store,
                    "SELECT host, name AS user, created_at, is_local AS by_operator FROM hosts "
                    "JOIN people ON id = person_id WHERE team_id = ? ORDER BY host",
                    "s", team_id);
    json_t *hosts = query_objects(&query, error);
    for (size_t i = 0; i < json_array_size(hosts); i++) {
        json_t *host = json_array_get(hosts, i);
        json_object_set_new(host, "by_operator",
                            json_boolean(json_get_integer(host, "by_operator")));
    }
    return hosts;
}

static bool count(Store *store, const char *team_id, const char *host, gint64 *ret_all,
                  bool *ret_has, GError **error)
{
    g_auto(Query) query =
        query_start(store, "SELECT count(*), total(host = ?) FROM hosts WHERE team_id = ?", "ss",
                    host, team_id);
    bool has_row = query_next(&query);
    *ret_all = has_row ? query_integer(&query, 0) : 0;
    *ret_has = has_row && query_integer(&query, 1);
    return query_end(&query, error);
}

bool store_add_host(Store *store, const char *team_id, const char *person_id, const char *host,
                    GError **error)
{
    gint64 all;
    bool has;
    g_autofree char *now = timestamp_now();
    LOCKED(&store->lock);
    if (!count(store, team_id, host, &all, &has, error))
        return false;
    if (!has && all >= TEAM_HOSTS_MAX)
        return fail(error, ERROR_CONFLICT, "a team can allow %d hosts. Remove one, or use *.SUFFIX",
                    TEAM_HOSTS_MAX);
    return has || store_write(store, DURABLE, error, "INSERT INTO hosts VALUES (?, ?, ?, ?)",
                              "ssss", team_id, host, person_id, now);
}

bool store_remove_host(Store *store, const char *team_id, const char *host, GError **error)
{
    gint64 all;
    bool has;
    LOCKED(&store->lock);
    return count(store, team_id, host, &all, &has, error) &&
           (has || fail(error, ERROR_NOT_FOUND, "%s is not among the team's hosts", host)) &&
           store_write(store, DURABLE, error, "DELETE FROM hosts WHERE team_id = ? AND host = ?",
                       "ss", team_id, host);
}

#include "store/keys.h"

#include "store/query.h"

bool store_set_key(Store *store, const json_t *key, GError **error)
{
    return store_write(store, DURABLE, error,
                       "INSERT OR REPLACE INTO keys VALUES (?, ?, ?, ?, ?, ?, ?)", "sssssss",
                       json_get_string(key, "key_id"), json_get_string(key, "team_id"),
                       json_get_string(key, "person_id"), json_get_string(key, "kind"),
                       json_get_string(key, "address"), json_get_string(key, "created_at"),
                       json_get_string(key, "sealed"));
}

bool store_remove_key(Store *store, const char *id, GError **error)
{
    return store_write(store, DURABLE, error, "DELETE FROM keys WHERE id = ?", "s", id);
}

json_t *store_keys(Store *store, const char *team_id, const char *person_id, const char *kind,
                   GError **error)
{
    g_auto(Query) query = query_start(
        store,
        "SELECT k.id AS key_id, team_id, person_id, p.name AS user, kind, address, created_at, "
        "sealed FROM keys k LEFT JOIN people p ON p.id = person_id "
        "WHERE team_id = ?1 AND (person_id IS NULL OR person_id = ?2) "
        "AND (?3 IS NULL OR kind = ?3) ORDER BY person_id IS NULL, kind, address",
        "sss", team_id, person_id, kind);
    return query_objects(&query, error);
}

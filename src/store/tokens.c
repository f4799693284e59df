#include "store/tokens.h"

#include "base/ids.h"
#include "store/query.h"

#define LIVING_TOKENS                                                                              \
    "SELECT t.id AS token_id, kind, person_id, p.name AS user, label, created_at, expires_at, "    \
    "last_used_at FROM tokens t JOIN members USING (person_id) JOIN people p ON p.id = person_id " \
    "WHERE (expires_at IS NULL OR expires_at > ?1) "

bool store_add_token(Store *store, const TokenRow *row, GError **error)
{
    g_autofree char *now = timestamp_now();
    LOCKED(&store->lock);
    if (!store_begin(store, error))
        return false;
    bool is_whole =
        store_write(store, ORDINARY, error, "DELETE FROM tokens WHERE expires_at <= ?", "s", now) &&
        store_write(store, ORDINARY, error, "INSERT INTO tokens VALUES (?, ?, ?, ?, ?, ?, ?, NULL)",
                    "sssssss", row->id, row->hash, row->kind, row->person_id, row->label, now,
                    row->expires_at) &&
        store_write(store, ORDINARY, error,
                    "UPDATE members SET has_joined = 1 WHERE person_id = ? AND ? != 'link'", "ss",
                    row->person_id, row->kind);
    return store_finish(store, is_whole, error);
}

bool store_remove_token(Store *store, const char *id, GError **error)
{
    LOCKED(&store->lock);
    return store_write(store, DURABLE, error, "DELETE FROM tokens WHERE id = ?", "s", id) &&
           (sqlite3_changes(store->db) || fail(error, ERROR_NOT_FOUND, "that token has just gone"));
}

json_t *store_token_by_hash(Store *store, const char *hash, GError **error)
{
    g_autofree char *now = timestamp_now();
    g_auto(Query) query = query_start(store, LIVING_TOKENS "AND hash = ?2", "ss", now, hash);
    g_autoptr(json_t) found = query_objects(&query, error);
    if (found && !json_array_size(found))
        fail(error, ERROR_NOT_FOUND, "there is no such token");
    return json_incref(json_array_get(found, 0));
}

char *store_token_hash(Store *store, const char *id)
{
    g_auto(Query) query = query_start(store, "SELECT hash FROM tokens WHERE id = ?", "s", id);
    return query_next(&query) ? query_string(&query, 0) : NULL;
}

json_t *store_tokens(Store *store, const char *team_id, const char *person_id, GError **error)
{
    g_autofree char *now = timestamp_now();
    g_auto(Query) query = query_start(
        store,
        LIVING_TOKENS
        "AND (?2 IS NULL OR team_id = ?2) AND (?3 IS NULL OR person_id = ?3) ORDER BY t.rowid",
        "sss", now, team_id, person_id);
    return query_objects(&query, error);
}

void store_note_token_use(Store *store, const char *id)
{
    g_autofree char *now = timestamp_now();
    store_write(store, ORDINARY, NULL,
                "UPDATE tokens SET last_used_at = ?2 WHERE id = ?1 AND "
                "substr(last_used_at, 1, 16) IS NOT substr(?2, 1, 16)",
                "ss", id, now);
}

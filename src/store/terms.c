#include "store/terms.h"

#include "store/query.h"

bool store_term(Store *store, const char *workspace_id, Term *ret, GError **error)
{
    g_auto(Query) query =
        query_start(store,
                    "SELECT ends_at, seconds, on_expiry, is_paused, wakes, labels "
                    "FROM terms WHERE workspace_id = ?",
                    "s", workspace_id);
    if (query_next(&query)) {
        g_autofree char *labels = query_string(&query, 5);
        *ret = (Term){query_integer(&query, 0),         query_integer(&query, 1),
                      (Expiry)query_integer(&query, 2), query_integer(&query, 3),
                      query_integer(&query, 4),         json_loads(labels, 0, NULL)};
    }
    return query_end(&query, error);
}

bool store_set_term(Store *store, const char *workspace_id, const Term *term, GError **error)
{
    g_autofree char *labels = json_to_line(term->labels);
    return store_write(
        store, DURABLE, error,
        "INSERT INTO terms VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT DO UPDATE "
        "SET ends_at = ?2, seconds = ?3, on_expiry = ?4, is_paused = ?5, "
        "wakes = ?6, labels = ?7",
        "siiiiis", workspace_id, term->ends_at, term->seconds, (gint64)term->on_expiry,
        (gint64)term->is_paused, (gint64)term->wakes, labels);
}

bool store_remove_term(Store *store, const char *workspace_id, GError **error)
{
    return store_write(store, DURABLE, error, "DELETE FROM terms WHERE workspace_id = ?", "s",
                       workspace_id);
}

json_t *store_running_terms(Store *store, GError **error)
{
    g_auto(Query) query =
        query_start(store, "SELECT workspace_id, ends_at FROM terms WHERE NOT is_paused", "");
    return query_objects(&query, error);
}

bool store_add_keyholder(Store *store, const char *workspace_id, const char *token_id,
                         GError **error)
{
    return store_write(store, ORDINARY, error, "INSERT OR IGNORE INTO keyholders VALUES (?, ?)",
                       "ss", workspace_id, token_id);
}

json_t *store_keyholders(Store *store, GError **error)
{
    g_auto(Query) query = query_start(store, "SELECT workspace_id, token_id FROM keyholders", "");
    return query_objects(&query, error);
}

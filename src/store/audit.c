#include "store/audit.h"

#include "base/ids.h"
#include "store/query.h"

void audit_add(Store *store, const char *team_id, const char *person_id, const char *action,
               json_t *details)
{
    g_autoptr(json_t) owned = details;
    g_autofree char *now = timestamp_now(), *text = json_to_line(owned);
    g_autoptr(GError) error = NULL;
    if (!store_write(store, DURABLE, &error, "INSERT INTO audit VALUES (NULL, ?, ?, ?, ?, ?)",
                     "sssss", team_id, person_id, now, action, text))
        g_warning("the audit log lacks a %s: %s", action, error->message);
}

json_t *audit_read(Store *store, const char *team_id, const char *action, gint64 before,
                   gint64 most, GError **error)
{
    g_auto(Query) query =
        query_start(store,
                    "SELECT a.id, at AS created_at, person_id, name AS user, action, details "
                    "FROM audit a JOIN people p ON p.id = person_id WHERE team_id = ?1 "
                    "AND (?2 IS NULL OR instr(action || '.', ?2 || '.') = 1) AND a.id < ?3 "
                    "ORDER BY a.id DESC LIMIT ?4",
                    "ssii", team_id, action, before, most);
    return query_objects_with_json(&query, "details", error);
}

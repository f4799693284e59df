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

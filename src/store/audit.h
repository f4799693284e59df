/* Who approved, pushed, granted or paid for what. Entries are only ever added. */
#pragma once

#include "base/json.h"
#include "store/store.h"

/* Durable. Takes `details`, which must hold no secret. What it records has been done and stands, so
 * a failure goes to the engine's log and no further. */
void audit_add(Store *store, const char *team_id, const char *person_id, const char *action,
               json_t *details);

/* [{id, created_at, person_id, user, action, details}], from the newest whose id is below `before`.
 * `action` may be NULL, or a whole action, or its part before the dot. */
json_t *audit_read(Store *store, const char *team_id, const char *action, gint64 before,
                   gint64 most, GError **error);

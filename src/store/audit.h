/* Who approved, pushed, granted or paid for what. Entries are only ever added. */
#pragma once

#include "base/json.h"
#include "store/store.h"

/* Durable. Takes `details`, which must hold no secret. What it records has been done and stands, so
 * a failure goes to the engine's log and no further. */
void audit_add(Store *store, const char *team_id, const char *person_id, const char *action,
               json_t *details);

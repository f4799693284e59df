/* The evidence: what was approved, what each check found, and how much repair has been tried. */
#pragma once

#include "base/json.h"
#include "store/workspaces.h"

/* It stands for the project's workspaces that start at or under `folder`. Durable. */
bool store_add_approval(Store *store, const char *project_id, const char *folder,
                        const json_t *environment, GError **error);
/* The latest that stands for the row's folder, or else the project's latest. `*ret` may be NULL. */
bool store_approval(Store *store, const WorkspaceRow *row, json_t **ret, GError **error);
/* Returns whether this is the project's first offer of an environment on a terminal. */
bool store_note_offer(Store *store, const char *project_id);

/* `record` is what stands if the check never ends. */
bool store_begin_check(Store *store, const char *workspace_id, const json_t *record, GError **error);
/* Durable. It can be done again, to add to the record. */
bool store_end_check(Store *store, const json_t *record, GError **error);
/* The latest that ended with that tree and environment, or else the latest. `*ret` may be NULL. */
bool store_find_check(Store *store, const char *workspace_id, const char *tree,
                      const char *environment_id, json_t **ret, GError **error);
/* The records of those that have not ended, in that workspace or, with NULL, in any. */
json_t *store_running_checks(Store *store, const char *workspace_id, GError **error);

/* A person has written to the session, so its rounds of repair count from 0 again. */
bool store_note_message(Store *store, const char *session_id, const char *task, GError **error);
/* What they have asked for, or NULL. `ret_rounds` may be NULL. */
char *store_task(Store *store, const char *session_id, gint64 *ret_rounds);
/* Durable. Returns the number of the round, or 0 if `most` have been had or it cannot be counted. */
gint64 store_take_round(Store *store, const char *session_id, gint64 most);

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
bool store_begin_check(Store *store, const char *workspace_id, const json_t *record,
                       GError **error);
/* Durable. It can be done again, to add to the record. */
bool store_end_check(Store *store, const json_t *record, GError **error);
/* The latest that ended with that tree and environment, or else the latest. `*ret` may be NULL. */
bool store_find_check(Store *store, const char *workspace_id, const char *tree,
                      const char *environment_id, json_t **ret, GError **error);
/* The records of those that have not ended, in that workspace or, with NULL, in any. */
json_t *store_running_checks(Store *store, const char *workspace_id, GError **error);
/* Those with a question about their repair that nobody has answered. */
json_t *store_questioned_checks(Store *store, const char *workspace_id, GError **error);

/* What a person has asked of a session. */
typedef struct {
    char *text;
    bool asks;     /* The latest message came with --ask. */
    gint64 rounds; /* Of repair, since that message. */
} Task;

static inline void task_clear(Task *task)
{
    g_free(task->text);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Task, task_clear)

bool store_set_task(Store *store, const char *session_id, const Task *task, GError **error);
/* Where there is none, it has no text, and no round is left. */
Task store_task(Store *store, const char *session_id);
/* Durable. Returns the number of the round, or 0 if `most` have been had or it cannot be counted.
 */
gint64 store_take_round(Store *store, const char *session_id, gint64 most);

/* A workspace's budget: who may change it, and its wait for an extension. */
#pragma once

#include "engine/workspace.h"

/* Gives a new workspace's choices the settings' budget, which is also the most that a member may
 * ask for. */
bool budget_choose(json_t *choices, const Caller *caller, GError **error);

/* At once. Anybody may set a first one or lower it, and only an owner or admin raise it. `dollars`
 * may be NULL, for no change. */
bool budget_change(Workspace *workspace, const Caller *caller, json_t *dollars, GError **error);
/* By that many dollars or, if NULL, by as much again and at least enough for a round. */
bool budget_extend(Workspace *workspace, const Caller *caller, const json_t *dollars,
                   GError **error);

/* ERROR_OUT_OF_CREDITS while it waits for an extension. */
bool budget_check_round(const Workspace *workspace, GError **error);
/* A fork has the whole budget anew, which would be an extension by another name. */
bool budget_check_fork(const Workspace *workspace, const Caller *caller, GError **error);

/* Its entry for a status's `waiting`, or NULL. */
json_t *budget_request(Engine *engine, const WorkspaceRow *row);

/* Where a workspace stands between the operator and the team. It never serves both with what is
 * the operator's alone: either the team is kept out of it, or those things are. */
#pragma once

#include "engine/engine.h"
#include "store/workspaces.h"

/* Members of the choices: somebody other than the operator made it, or the one that it is a fork
 * of; and those of its allowed hosts that the operator has named all the same. */
#define CHOICE_BY_TEAM "by_team"
#define CHOICE_VOUCHED "vouched"

bool access_is_by_team(const WorkspaceRow *row);

/* For anything but reading. Once the team has passed, the workspace is theirs for good. */
bool access_check_use(Engine *engine, const Caller *caller, const WorkspaceRow *row,
                      GError **error);

/* For work that begins some time after its call was admitted. */
bool access_check_still_member(const Engine *engine, const Caller *caller, GError **error);

/* Whether the caller's personal files and registry tokens may go into its sandboxes. */
bool access_may_be_personal(const Engine *engine, const Caller *caller, const WorkspaceRow *row);
/* Before any do. It keeps the team out for good, and fails if they have just come in. */
bool access_make_personal(const Engine *engine, const WorkspaceRow *row, GError **error);
/* A fork has its source's files. */
bool access_pass_on(const Engine *engine, const char *source_id, const char *fork_id,
                    GError **error);

/* Takes the host's paths out of a workspace's summary or status, unless it is for the operator. */
void access_veil(const Caller *caller, json_t *described);

/* Moving a workspace onto what has been committed since it began. */
#pragma once

#include "engine/workspace.h"
#include "repo/git.h"

/* How the prompt that hands conflicts to an agent begins. */
#define CONFLICT_PROMPT "New commits were merged into this work"

/* Returns {moved, base_branch, previous_commit, commit, merged_commit, conflicts, left_out}. The
 * conflicts include those that an earlier sync left marked. `token` may be NULL. */
json_t *workspace_sync(Workspace *workspace, const Caller *caller, const char *token,
                       GError **error);

/* The files in which the draft still has a sync's conflict markers. It runs no git for a workspace
 * that has never had a conflict. */
json_t *sync_conflicts(Engine *engine, const WorkspaceRow *row, GError **error);

/* Refuses a draft that has any. `verb` is what then was not done to it. */
bool sync_check_resolved(const Git *git, const WorkspaceRow *row, const char *verb, GError **error);

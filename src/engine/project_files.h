/* A tree, as proposals read it. */
#pragma once

#include "engine/caller.h"
#include "environment/proposal.h"
#include "repo/repo.h"
#include "store/workspaces.h"

/* For the row's draft: the environment that `given` describes or, if that is NULL, the one that the
 * project's own files suggest. */
json_t *project_environment(const Repo *repo, const WorkspaceRow *row, const Caller *caller,
                            const json_t *given, const char *source, GError **error);

/* How the draft's app is started, as app_detect() has it. */
json_t *project_app(const Repo *repo, const WorkspaceRow *row, const Caller *caller,
                    GError **error);

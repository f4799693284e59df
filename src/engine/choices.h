/* What a person chose for a workspace's sandboxes: hosts, services, mounts, included files, limits,
 * policy, setup and the like. They are checked once, and stored as JSON in the row. What was not
 * chosen follows the settings at each start. */
#pragma once

#include "engine/caller.h"
#include "engine/engine.h"
#include "provider/provider.h"
#include "repo/repo.h"
#include "store/workspaces.h"

/* Of each list. */
#define CHOICES_MAX 1000
/* An agent may take it as one argument or variable, which Linux holds to 128 KiB. */
#define SYSTEM_PROMPT_MAX ((size_t)100 << 10)
#define BUDGET_MOST 1e9

/* A message that comes by HTTP has the agent ask before it acts, unless it says otherwise. */
#define CHOICE_ASKS "asks"

/* From an operation's parameters, which may be NULL. */
json_t *choices_new(const Engine *engine, const Caller *caller, const json_t *params,
                    GError **error);
bool choices_check_agreement(const json_t *choices, GError **error);
/* Settles what depends on the project. `repo` is NULL if there is none. */
bool choices_fit_project(json_t *choices, const Caller *caller, const WorkspaceRow *row,
                         const Repo *repo, GError **error);

json_t *choices_of(const WorkspaceRow *row);
/* Where the project is inside. */
char *choices_project(const json_t *choices);
gint64 choices_idle_ms(const json_t *choices, const Settings *settings);
Limits choices_limits(const json_t *choices, const Settings *settings);
/* Of Share. */
GArray *choices_shares(const json_t *choices);
/* The set of the project's paths that hold what was mounted or included, and never join a draft. */
GHashTable *choices_foreign_paths(const json_t *choices);
/* Those of --env. Their values may be secrets. */
json_t *choices_variable_names(const WorkspaceRow *row);

/* Which environment is in force. Anybody may propose one, and that runs nothing. Until a person has
 * approved it, the one before it stands. */
#pragma once

#include "engine/workspace.h"

/* Members of a workspace's choices. An environment there takes the place of the project's. */
#define CHOICE_ENVIRONMENT "environment"
#define CHOICE_PROPOSAL "proposal"

/* `*ret` is NULL if there is none. It has `approved_by`, `approved_by_user`, `approved_at` and
 * `scope` too. */
bool approval_find(Engine *engine, const WorkspaceRow *row, json_t **ret, GError **error);
/* The same, where none is an error that says what to do. */
json_t *approval_require(Engine *engine, const WorkspaceRow *row, GError **error);
/* Makes the choices' `setup` and `check`, if there is one, their environment, as the caller's own.
 */
bool approval_take_callers(Engine *engine, json_t *choices, const Repo *repo,
                           const WorkspaceRow *row, const Caller *caller, GError **error);

/* {approved, proposed}, either of which may be null. */
json_t *approval_describe(Engine *engine, const WorkspaceRow *row, GError **error);
/* The same in words. */
char *approval_explain(const json_t *described);

/* Logs and returns the proposal, which is `given` or, with NULL, what the draft's files suggest. */
json_t *approval_propose(Workspace *workspace, const Caller *caller, const json_t *given,
                         const char *source, GError **error);
/* The same by itself, before a workspace's first message. NULL if it has nothing new to say. */
json_t *approval_volunteer(Workspace *workspace, const Caller *caller);

/* As approval_describe(), but if there is neither, it first tries to propose one. */
json_t *approval_review(Workspace *workspace, const Caller *caller, GError **error);

/* `id`, unless it is NULL, is the start of that of the proposal which the person has read. */
json_t *approval_grant(Workspace *workspace, const Caller *caller, const char *id, GError **error);

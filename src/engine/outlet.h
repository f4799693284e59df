/* A workspace's branch at its remote, which `push` and `sync` share. */
#pragma once

#include "engine/escort.h"
#include "engine/workspace.h"
#include "repo/remote.h"

typedef struct {
    Escort *escort;
    Remote *remote;
    char *remote_name; /* In the user's checkout, if the workspace began as one. */
    char *branch;
    GHashTable *refs; /* From remote_list(). */
    const char *tip;  /* The branch's, or NULL. */
} Outlet;

/* Asks the remote where it stands. `token` may be NULL. Where the tip turns out to be a commit that
 * this workspace sent, the row is brought up to date, here and in the store. */
Outlet *outlet_open(Workspace *workspace, const Caller *caller, WorkspaceRow *row, const Repo *repo,
                    const char *token, GError **error);
void outlet_free(Outlet *outlet);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Outlet, outlet_free)

/* For later calls that bring none. It is never written down. */
void outlet_remember_token(Workspace *workspace, const char *token);
/* NULL for anybody but the person whose workspace it is. */
char *outlet_recall_token(Workspace *workspace, const Caller *caller, const WorkspaceRow *row);

/* The short name of the branch that it pushes to. */
char *outlet_branch(const WorkspaceRow *row);

/* Before it is sent, for the engine may not live to see the answer. */
bool outlet_note_sending(const Repo *repo, const WorkspaceRow *row, const char *commit,
                         const Wait *wait, GError **error);
bool outlet_was_tried(const Repo *repo, const WorkspaceRow *row);

/* The commits that the draft is built on: the branch's last known tip, then the base. */
char **outlet_parents(const Git *git, const WorkspaceRow *row, GError **error);

/* Making and removing workspaces. */
#pragma once

#include "engine/origin.h"
#include "engine/workspace.h"

typedef enum {
    REMOVE_IF_SAFE, /* Not while in use, or with work that was never applied. */
    REMOVE_BY_FORCE,
    /* If safe, and its project's repositories too if unused: as though it had never been made. */
    REMOVE_WITHOUT_TRACE,
} Removal;

bool lifecycle_remove(Workspace *workspace, Removal removal, GError **error);

/* Whether removing it would lose kept work. */
bool lifecycle_has_pending_draft(const WorkspaceRow *row);

/* Removes one that failed to start, unless it is there to be retried. Returns whether it did. */
bool lifecycle_discard_unborn(Workspace *workspace);

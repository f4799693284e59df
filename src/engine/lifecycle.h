/* How a workspace ends. */
#pragma once

#include "engine/origin.h"
#include "engine/workspace.h"

typedef enum {
    REMOVE_IF_SAFE,     /* Not while in use, or with work that was neither applied nor pushed. */
    REMOVE_UNLESS_KEPT, /* Also while in use. A keep that is under way counts. */
    REMOVE_BY_FORCE,
    /* If safe, and its project's repositories too if unused: as though it had never been made. */
    REMOVE_WITHOUT_TRACE,
} Removal;

bool lifecycle_remove(Workspace *workspace, Removal removal, GError **error);

/* If it is to be pushed on exit and has something to push, does so, sets `*ret_push`, and leaves it
 * ended. A failure keeps the draft: paused, or dead if it ends `is_for_good`. */
bool lifecycle_push_on_exit(Workspace *workspace, const Caller *caller, bool is_for_good,
                            json_t **ret_push, GError **error);
/* Ends its turns and its sandbox for good. The draft stays. */
bool lifecycle_stop(Workspace *workspace, const Caller *caller, json_t **ret_push, GError **error);

/* Whether removing it would lose kept work. */
bool lifecycle_has_pending_draft(const WorkspaceRow *row);

/* Removes one that failed to start, unless it is there to be retried. Returns whether it did. */
bool lifecycle_discard_unborn(Workspace *workspace);

/* From a draft to a branch of the project's remote. */
#pragma once

#include "engine/evidence.h"

typedef struct {
    const char *message, *token; /* Either may be NULL. */
    bool opens_request, includes_uncommitted;
    Demand demand;
} PushRequest;

/* Needs no sandbox, and takes the workspace's lock. Returns {pushed, remote, branch, commit, tree,
 * pull_request}. `pushed` is false if the remote had it all, or if there is nothing to push. */
json_t *draft_push(Workspace *workspace, const Caller *caller, const PushRequest *request,
                   GError **error);

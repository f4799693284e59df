#pragma once

#include "engine/workspace.h"

typedef struct {
    const char *message, *token; /* Either may be NULL. */
    bool opens_request, includes_uncommitted;
} PushRequest;

/* Needs no sandbox, and takes the workspace's lock. */
json_t *draft_push(Workspace *workspace, const Caller *caller, const PushRequest *request,
                   GError **error);

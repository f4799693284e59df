/* What a handler is given. Its parameters have been checked against its row of the table. */
#pragma once

#include "engine/caller.h"
#include "engine/evidence.h"
#include "engine/origin.h"

typedef struct {
    Engine *engine;
    const Caller *caller;
    const json_t *params;
    const WorkspaceRow *row; /* For an operation that takes a workspace. */
} Call;

/* Returns the result: an object, or an array of them. */
typedef json_t *Handler(const Call *call, GError **error);

char *call_bytes(const Call *call, const char *name);
char **call_bytes_list(const Call *call, const char *name);

/* Where its workspace's project is inside. */
char *call_project(const Call *call);

Demand call_demand(const Call *call);

/* The options for a new workspace. */
OriginOptions call_origin_options(const Call *call);

/* By name, id or unique id prefix. With NULL, the only one that the caller's folder has. */
WorkspaceRow *call_find_workspace(Engine *engine, const Caller *caller, const char *text,
                                  GError **error);

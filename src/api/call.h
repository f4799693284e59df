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

    /* These are NULL unless it came by HTTP. */
    const json_t *given; /* The request's own parameters, before they were adapted. */
    json_t *notes;       /* See below. */
} Call;

/* From an adapter to its handler: further choices for a new workspace, as they are stored. */
json_t *call_extras(const Call *call);
/* That the parameter `name` stands for what was sent as `field`. The second gives all such. */
void call_note_field(const Call *call, const char *name, const char *field);
const json_t *call_fields(const Call *call);
/* What a refusal is to have as its `detail`, in place of its message. The first takes it. */
void call_note_detail(const Call *call, json_t *detail);
json_t *call_detail(const Call *call);

/* Returns the result: an object, or an array of them. */
typedef json_t *Handler(const Call *call, GError **error);

char *call_bytes(const Call *call, const char *name);
char **call_bytes_list(const Call *call, const char *name);

/* A PARAM_SECONDS as milliseconds, at least 1. It is 0 if it was not given. */
gint64 call_ms(const Call *call, const char *name);
/* A reference to the workspace of its row. */
Workspace *call_workspace(const Call *call);
/* Inside the sandbox: where that workspace's project is, and where its commands start. */
char *call_project(const Call *call);
char *call_start_folder(const Call *call);
/* That parameter as an absolute path inside. It counts from where commands start. */
char *call_path(const Call *call, const char *name, GError **error);

/* Gives the parameter "path" in that way, and leases the sandbox. `program` is as for
 * workspace_lease(). SANDBOX_GUEST makes it count as a program's use, which a write needs, since
 * what goes to /tmp would not outlast a new start. */
Lease *call_lease_for_path(const Call *call, const char *program, char **ret_path, GError **error);
/* Adds to the audit log of the caller's team. Takes `details`. */
void call_audit(const Call *call, const char *action, json_t *details);
Demand call_demand(const Call *call);

/* The options for a new workspace. */
OriginOptions call_origin_options(const Call *call);

/* By name, id or unique id prefix. With NULL, the only one that the caller's folder has. */
WorkspaceRow *call_find_workspace(Engine *engine, const Caller *caller, const char *text,
                                  GError **error);

/* What can be done with a draft once it is kept. */
#pragma once

#include "engine/workspace.h"

/* {tree, base_tree, applied, files: [{path, status, old_path?, runs_on_host?}]} */
json_t *draft_describe(Engine *engine, const WorkspaceRow *row, const Wait *wait, GError **error);

/* Sends the caller one stream, to read the patch from. */
bool draft_send_patch(Engine *engine, const WorkspaceRow *row, const Caller *caller,
                      GError **error);

/* Puts back the base's version of what is at or under `named`, in the sandbox too. NULL is
 * everything. Returns the files, as draft_describe() had them. */
json_t *draft_drop(const Lease *lease, GHashTable *named, const Wait *wait, GError **error);

/* Merges it into the project's folder. Returns the files that changed there. */
json_t *draft_apply(Workspace *workspace, const Caller *caller, GError **error);

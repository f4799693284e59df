/* What can be done with a draft once it is kept. */
#pragma once

#include "engine/evidence.h"

/* {tree, base_tree, applied, files: [{path, status, old_path?, runs_on_host?}]} */
json_t *draft_describe(Engine *engine, const WorkspaceRow *row, const Wait *wait, GError **error);

/* Sends the caller one stream, to read the patch from. */
bool draft_send_patch(Engine *engine, const WorkspaceRow *row, const Caller *caller,
                      bool is_text_only, GError **error);

/* Puts back the base's version of what is at or under `named`, in the sandbox too. NULL is
 * everything. Returns the files, as draft_describe() had them. */
json_t *draft_drop(const Lease *lease, GHashTable *named, const Wait *wait, GError **error);

/* Merges it into the project's folder. Returns {files, moved_on, moved_on_count}: those that
 * changed there and, if the draft has a check, those in which the folder differs from what was
 * checked. */
json_t *draft_apply(Workspace *workspace, const Caller *caller, Demand demand, GError **error);
/* That result, from two lists of Change. The second may be NULL. */
json_t *draft_describe_applied(const GPtrArray *changes, const GPtrArray *moved_on);

/* The same gate and record, for a folder on the caller's own machine. They get a stream with a
 * shipment (repo/shipment.h), and answer {applied}, a count, once they have merged it. */
bool draft_deliver(Workspace *workspace, const Caller *caller, Demand demand, GError **error);

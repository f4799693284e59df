/* What the state folder holds, and giving back what nothing needs. */
#pragma once

#include "engine/workspace.h"

/* The bytes of its sandbox's own files, which removing it would free. */
guint64 disk_of_workspace(Engine *engine, const WorkspaceRow *row);

/* Removes the projects that have no workspace, and from the others what no workspace can reach. No
 * workspace loses anything. Returns {freed_bytes, used_bytes}. */
json_t *disk_collect(Engine *engine, const Wait *wait, GError **error);

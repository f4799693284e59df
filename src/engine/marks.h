/* A turn's mark is the snapshot from its start. It stays on disk until the turn's work is kept, so
 * one that no running turn owns means that the sandbox holds an agent's work and the draft does
 * not: the engine was killed, or the disk was full. */
#pragma once

#include "engine/workspace.h"

/* In its sandbox's folder, before the session's id. */
#define MARK_PREFIX "mark-"

Snapshot *mark_set(const Lease *lease, const char *session_id, GError **error);
void mark_clear(const Workspace *workspace, const char *session_id);

bool marks_exist(Workspace *workspace);
bool marks_are_abandoned(Workspace *workspace);

/* Keeps the work of each such turn, as that turn's own. A turn that is about to begin names its
 * session, whose mark cannot be its own yet. */
bool marks_salvage(const Lease *lease, const char *beginning, GError **error);

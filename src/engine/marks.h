/* A turn's mark is the snapshot from its start. It stays on disk until the turn's work is kept, so
 * one that no running turn owns means that the sandbox holds an agent's work and the draft does
 * not: the engine was killed, or the disk was full. */
#pragma once

#include "engine/workspace.h"

/* Takes over an abandoned mark if there is one, so that this turn keeps the work of both. */
Snapshot *mark_set(const Lease *lease, const char *session_id, GError **error);
void mark_clear(const Workspace *workspace, const char *session_id);

bool marks_exist(Workspace *workspace);
bool marks_are_abandoned(Workspace *workspace);

/* For when everything has been kept. */
void marks_clear_abandoned(Workspace *workspace);

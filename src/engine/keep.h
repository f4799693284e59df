/* From a sandbox's files into its workspace's draft. This is the only way there. */
#pragma once

#include "engine/workspace.h"

typedef struct {
    Snapshot *since;        /* What changed after this. If NULL, whatever differs from the draft. */
    const char *draft_then; /* The draft at that moment, or NULL. */
    GHashTable *named;      /* If set, only at or under these paths, each of which must exist. */
    GHashTable *only;       /* If set, just these paths, by the usual rules. */
    bool only_reports; /* Nothing is kept. What would have been is left out as a command's doing. */
} Selection;

/* Returns {tree, previous_tree, kept, left_out, left_out_count}, which is also logged. It is
 * durable by then. */
json_t *keep_changes(const Lease *lease, const Selection *selection, const Wait *wait,
                     GError **error);

/* The tree that keeping everything would give. Nothing is kept. The workspace's lock must be held.
 */
char *keep_survey(const Lease *lease, const Wait *wait, GError **error);

/* The same, pinned, for a caller who does not hold the lock. NULL if it is the draft, or on
 * failure.
 */
char *keep_note_unkept(const Lease *lease);

/* The state of a sandbox's files at one moment, by status alone. Comparing two gives the paths
 * that may have changed in between; git then decides by content which did. */
#pragma once

#include "sandbox/sandbox.h"

#define SNAPSHOT_BYTES_MAX ((size_t)256 << 20) /* Some two million paths. */

/* Path to Entry. */
typedef GHashTable Snapshot;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Snapshot, g_hash_table_unref)

Snapshot *snapshot_empty(void);

/* Of the project: only its top layer where it has one, which costs what changed. */
Snapshot *snapshot_take(Sandbox *sandbox, const Wait *wait, GError **error);

/* Of any folder inside. */
Snapshot *snapshot_take_folder(Sandbox *sandbox, const char *folder, const Wait *wait,
                               GError **error);

bool snapshot_save(Snapshot *snapshot, const char *file, GError **error);
/* The same, in one step. One at a time for each folder. */
bool snapshot_replace(Snapshot *snapshot, const char *file, GError **error);
Snapshot *snapshot_load(const char *file, GError **error);

/* A set of paths. One that was a folder below the top layer stands for all that it held. */
GHashTable *snapshot_changes(Snapshot *before, Snapshot *after);

/* For files that were copied: each that `snapshot` has as `before` does becomes as `after` has it.
 */
void snapshot_carry_over(Snapshot *snapshot, Snapshot *before, Snapshot *after);

/* A remote sandbox's files, as a copy in its folder on the host (provider/remote/folder.h). */
#pragma once

#include "sandbox/snapshot.h"

/* Whole or not at all, in place of any earlier copy. It fails beyond `most` bytes. */
bool sandbox_save(Sandbox *sandbox, const char *folder, guint64 most, const Wait *wait,
                  GError **error);
/* Into a new machine. Returns how the project's files stood when they were saved. */
Snapshot *sandbox_restore(Sandbox *sandbox, const char *folder, const Wait *wait, GError **error);

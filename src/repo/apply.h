/* From a pack to the user's folder: a three-way merge with whatever is there now. It leaves their
 * .git alone, needs no store, and changes nothing unless it can change everything. */
#pragma once

#include <sys/types.h>

#include "repo/parcel.h"

typedef struct {
    const char *folder;
    const char *const *variables;
    mode_t umask;
    const char *scratch;
    const Wait *wait;
    const char *state; /* Where it notes what it is about to do. See intent.h. */
} ApplyRequest;

/* Returns the Changes (trees.h) that were made. A conflict is ERROR_CONFLICT, naming the files. */
GPtrArray *apply_parcel(const ApplyRequest *request, const Parcel *parcel, GError **error);

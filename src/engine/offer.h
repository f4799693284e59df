/* Passing one stream to a caller, as for a file or a connection. */
#pragma once

#include "engine/caller.h"

/* Returns our end, or -1. `kind` is what they do with theirs, and `what` follows "cannot pass". */
int offer_stream(const Caller *caller, StreamKind kind, const char *what, GError **error);

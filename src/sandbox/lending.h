/* What a native sandbox is shown of the host, and a remote one has to be sent. */
#pragma once

#include "sandbox/sandbox.h"

/* The git objects in `history` that it does not have yet. */
bool sandbox_send_history(Sandbox *sandbox, const char *history, const Wait *wait, GError **error);
/* From each name to a path on the host. The one called `last` appears only once all are whole. */
bool sandbox_send_programs(Sandbox *sandbox, GHashTable *programs, const char *last,
                           const Wait *wait, GError **error);

/* Files into and out of a running sandbox, which are written only through its guest. */
#pragma once

#include "sandbox/sandbox.h"

/* No transfer may take longer, or bring out more. */
#define TRANSFER_TIMEOUT_MS (15 * 60 * 1000)
#define TRANSFER_BYTES_MAX ((uint64_t)4 << 30)

/* Sends one of the guest's file requests, and sets `*ret` up on its stream. `name` may be NULL. */
bool transfer_open(Sandbox *sandbox, GuestMessage type, const char *path, const char *name,
                   const Wait *wait, Archive *ret, GError **error);
/* The same for a request that is written already. Empties it. */
bool transfer_ask(Sandbox *sandbox, Frame *request, const Wait *wait, Archive *ret, GError **error);

/* Explains errno after a failure on such a stream. */
bool transfer_fail(const Archive *archive, const char *action, GError **error);
/* The same for a path that a caller named. What the guest refuses is then the path's fault, or the
 * sandbox's state, and no failure of ours. */
bool transfer_refuse(const Archive *archive, const char *action, const char *path, GError **error);

/* Ends a GUEST_PUT, for which `written` says whether all went well so far. */
bool transfer_confirm(Archive *archive, bool written, GError **error);

/* Copies those of `paths` under `root` that are files or links into the empty folder `into`, and
 * returns the set of them. Those that are there but cannot be read are added to `unreadable`. */
GHashTable *transfer_fetch(Sandbox *sandbox, const char *root, GHashTable *paths, const char *into,
                           GHashTable *unreadable, const Wait *wait, GError **error);

/* An agent's own record of a session. It is saved with every turn, so that the session can go on
 * in a sandbox whose files had to be made again. */
#pragma once

#include "engine/workspace.h"
#include "store/sessions.h"

/* Puts the saved files back if the sandbox has none. `*ret_exists` says whether it now has any. */
bool conversation_restore(const Lease *lease, const Harness *harness, const SessionRow *session,
                          bool *ret_exists, GError **error);

/* Stores them durably. `*ret_tree` stays NULL if there are none. */
bool conversation_save(const Lease *lease, const Harness *harness, const SessionRow *session,
                       char **ret_tree, GError **error);

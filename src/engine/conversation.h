/* An agent's own record of a session. It is saved with every turn, so that the session can go on
 * in a sandbox whose files had to be made again, and can be taken back to an earlier turn. */
#pragma once

#include "engine/workspace.h"
#include "store/sessions.h"

/* Puts the saved files back if the sandbox has none. `*ret_exists` says whether it now has any. */
bool conversation_restore(const Lease *lease, const Harness *harness, const SessionRow *session,
                          bool *ret_exists, GError **error);

/* Stores them durably. `*ret_tree` stays NULL if there are none. */
bool conversation_save(const Lease *lease, const Harness *harness, const SessionRow *session,
                       char **ret_tree, GError **error);

/* Ends the session's agent and removes its files, so that the next turn restores what was saved. */
bool conversation_forget(const Lease *lease, const Harness *harness, const SessionRow *session,
                         GError **error);

/* The files of all that agent's sessions. */
Snapshot *conversation_survey(const Lease *lease, const Harness *harness);
/* The agent's id for the session that it has written last since then, or NULL. In its terminal
 * interface an agent says no id, and a person can start afresh. Other sessions' files do not count.
 */
char *conversation_find_latest(const Lease *lease, const Harness *harness,
                               const SessionRow *session, Snapshot *before);

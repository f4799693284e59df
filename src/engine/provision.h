/* Bringing a workspace up with nobody waiting: fetching its remote, then starting its sandbox. Its
 * caller has been told that it exists, so a failure leaves it in STATE_ERROR, to be retried. */
#pragma once

#include "engine/origin.h"
#include "engine/workspace.h"

/* Of one person's, at once. */
#define PROVISIONS_MAX 64

/* A new one is stored with this as its error, as a retry is with its last. Recovery then keeps it.
 */
#define START_WAS_CUT "the engine stopped while the workspace was starting"

/* Among the choices of a workspace that is not fetched yet: the parameters to fetch it by. */
#define CHOICE_REQUEST "request"
/* Its branch is to be a new one, and so must not be in the remote. */
#define CHOICE_NEW_BRANCH "new_branch"

/* Until this is launched or freed, provision_await() holds others back. */
Provision *provision_claim(Workspace *workspace, const Caller *caller, GError **error);
/* Takes it. */
void provision_launch(Provision *provision);
void provision_free(Provision *provision);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Provision, provision_free)

/* From STATE_ERROR to STATE_STARTING. `setup` replaces its commands, and `token` is for its remote.
 * Either may be NULL. */
Provision *provision_again(Workspace *workspace, const Caller *caller, json_t *setup,
                           const char *token, GError **error);

bool provision_is_under_way(Workspace *workspace);
/* Returns at once if there is none. */
bool provision_await(Workspace *workspace, const Wait *wait, GError **error);
/* Ends any, which leaves the workspace dead. That must be doomed, and its lock not held. */
void provision_end(Workspace *workspace);

/* What a fetch that was cut short has left, once the workspace's row is gone. */
void provision_discard_fetch(Engine *engine, const WorkspaceRow *row);

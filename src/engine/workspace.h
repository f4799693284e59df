/* A workspace in this engine's memory. Its facts are in the store; here is only what is alive. */
#pragma once

#include "engine/box.h"

typedef struct {
    Engine *engine;
    char *id;
    char *folder; /* Its sandbox's files. */

    /* Held to start or end its sandbox, and to change its draft. Taken before the engine's. */
    pthread_mutex_t lock;

    /* Under the engine's lock. Changing `box` takes both. */
    Box *box;
    guint leases;
    gint64 idle_since;
    bool is_releasing;
    char *git_token;  /* The latest that a caller gave, or NULL. */
    GPtrArray *turns; /* Running, and not owned. */
} Workspace;

Workspace *workspace_get(Engine *engine, const char *id);
Workspace *workspace_ref(Workspace *workspace);
void workspace_unref(Workspace *workspace);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Workspace, workspace_unref)

/* A running sandbox, which will not be released as idle while this is held. */
typedef struct {
    Workspace *workspace;
    Box *box;
} Lease;

/* Starts the sandbox if it is not running. `program` is what will be run in it, or NULL. A sandbox
 * has the tools of the caller who started it, so one in which nothing has run yet is started again
 * for a caller with another PATH. */
Lease *workspace_lease(Workspace *workspace, const Caller *caller, const char *program,
                       GError **error);
void lease_free(Lease *lease);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Lease, lease_free)

bool workspace_is_leased(Workspace *workspace);

/* Kills the sandbox and returns it, or NULL. The workspace's lock must be held. */
Box *workspace_take_box(Workspace *workspace);

/* Stores the state, and logs it. */
bool workspace_announce_state(Engine *engine, const WorkspaceRow *row, const char *state,
                              bool durable, GError **error);

/* Logs an EVENT_STATUS of the workspace's own. Takes `details`. The work that it reports has been
 * done and stands, so a log that cannot be written is no failure. */
void workspace_log(const Workspace *workspace, const char *kind, json_t *details);

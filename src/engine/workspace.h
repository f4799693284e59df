/* A workspace in this engine's memory. Its facts are in the store; here is only what is alive. */
#pragma once

#include "engine/box.h"

typedef struct Provision Provision;

/* Whose model keys its sandbox has been given; see tenancy.h. */
typedef struct {
    char person_id[40], keys[72];
} Tenant;

typedef struct {
    Engine *engine;
    char *id;
    char *folder; /* Its sandbox's files. */
    Place place;  /* Each lease is one of its users. */

    /* Held to start, freeze or end its sandbox, and to change its state or its draft. Taken before
     * the engine's. */
    pthread_mutex_t lock;
    pthread_mutex_t salvaging; /* Taken before that, so that a cut turn is kept once. */
    pthread_mutex_t term_lock; /* Likewise, to change its term or to act on that. */
    Tenant tenant;

    /* Under the engine's lock. Changing the first three takes both. */
    Box *box;
    gint64 frozen_since, active_since; /* Each is 0 unless it is so. */
    guint leases;
    gint64 idle_since;
    gint64 term_due;          /* 0 unless it has a term that is running; see term.h. */
    int abort_start, started; /* Flags while its sandbox is starting, and otherwise -1. */
    Provision *provision;     /* While it is being brought up in the background. */
    bool is_doomed;
    bool is_pausing;  /* In the background, for idleness. */
    char *git_token;  /* The latest that a caller gave, or NULL. */
    GPtrArray *turns; /* Running or queued, oldest first, and not owned. */
} Workspace;

/* The same one for all who ask, for as long as it has a row or is expected to get one. */
Workspace *workspace_get(Engine *engine, const char *id);
void workspace_expect(Engine *engine, const char *id);
Workspace *workspace_ref(Workspace *workspace);
void workspace_unref(Workspace *workspace);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Workspace, workspace_unref)

/* A running sandbox, which will not be paused while this is held. */
typedef struct {
    Workspace *workspace;
    Box *box;
} Lease;

/* Waits for room, and thaws or starts the sandbox if it is not running. `program` is what will be
 * run in it, or NULL. A sandbox has the tools of the caller who started it, so one in which nothing
 * has run yet is started again for a caller with another PATH. */
Lease *workspace_lease(Workspace *workspace, const Caller *caller, const char *program,
                       GError **error);
/* The same with a sandbox that has the base, the setup and the draft, and nothing else. */
Lease *workspace_lease_fresh(Workspace *workspace, const Caller *caller, const char *program,
                             GError **error);
/* For going back to a process in it, which a new start for a newer environment would end. */
Lease *workspace_lease_as_is(Workspace *workspace, const Caller *caller, GError **error);
void lease_free(Lease *lease);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Lease, lease_free)

bool workspace_is_leased(Workspace *workspace);

/* For use before taking its lock, which a start can hold for as long as its setup runs. */
bool workspace_await_start(Workspace *workspace, const Wait *wait, GError **error);
/* While it is doomed, any start of its sandbox is ended, and so is any wait for room. */
void workspace_doom(Workspace *workspace, bool is_doomed);
bool workspace_is_doomed(Workspace *workspace);

/* For the next four, the workspace's lock must be held. */

/* Returns the one that it had, or NULL. */
Box *workspace_swap_box(Workspace *workspace, Box *box);
/* The same with none in its place. That one is killed. */
Box *workspace_take_box(Workspace *workspace);
/* Kills it, and has its files removed in the background. */
void workspace_discard_box(Workspace *workspace);
void workspace_set_frozen(Workspace *workspace, bool is_frozen);

/* Logs an EVENT_STATUS of the workspace's own. Takes `details`. The work that it reports has been
 * done and stands, so a log that cannot be written is no failure. */
void workspace_log(const Workspace *workspace, const char *kind, json_t *details);
void workspace_notice(const Workspace *workspace, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* A sandbox made ready for work: its files in place, its token granted, its variables set. */
#pragma once

#include "engine/guard.h"
#include "engine/layers.h"
#include "engine/mcp_door.h"
#include "engine/network.h"
#include "engine/origin.h"
#include "engine/room.h"
#include "gateway/gate.h"
#include "harness/agent.h"
#include "repo/checkout.h"
#include "sandbox/snapshot.h"
#include "store/workspaces.h"

typedef enum { PURPOSE_WORK, PURPOSE_BUILD, PURPOSE_CHECK, PURPOSE_PREVIEW } Purpose;

typedef struct {
    const WorkspaceRow *row; /* One with no name is a throw-away, and its `repo` may be NULL. */
    const Repo *repo;
    const char *folder;

    /* Any of these pointers may be NULL. */
    const Builder *builder;
    Purpose purpose;
    const json_t *environment; /* For its hosts and variables. */
    Layer *layer;
    const char *only_files; /* A tree, in place of the checkout and the draft. */
} BoxSpec;

typedef struct {
    Purpose purpose;
    Engine *engine;
    Sandbox *sandbox;
    Gate *gate;
    Journal *journal;
    Network *network;
    Guard *guard;
    McpDoor *door; /* NULL unless it is a workspace's working sandbox. */
    Ward *ward;
    Place *place; /* NULL if it is in one that its caller had. */
    json_t *choices;
    Management management; /* It points into the rest. */
    Limits limits;
    Image *image;
    Checkout *checkout;
    Layer *layer;
    json_t *approved;    /* The environment that it started with, or NULL. */
    int approvals;       /* The engine's count, when that was last known to be the one in force. */
    GPtrArray *services; /* Of Process. */
    char *folder;        /* On the host. */
    char *project;       /* Inside: the top of the project. */
    char *directory;     /* Inside: where commands start. */
    char **environment;
    char *search_path; /* The PATH of the caller who started it. */
    gint64 idle_ms, release_ms;
    bool was_filled; /* Its files were made now, rather than found. */
    /* Under its workspace's lock: its setup has run in it, and anything else has. */
    bool was_set_up, was_used;
    bool is_stopped; /* Its remote machine is, and waits for the next box. */
    Scratch *trash;  /* Removed once the sandbox has ended. */

    pthread_mutex_t lending; /* Held while an agent's program is sent. */
    GHashTable *programs;    /* Under that: the names of those that it is known to have. */

    pthread_mutex_t lock;
    GPtrArray *agents; /* Those between turns, the longest idle first. */
} Box;

/* Uses the files in the folder if they are sealed, and otherwise makes them from the row's draft.
 */
Box *box_start(Engine *engine, const Caller *caller, const BoxSpec *spec, GError **error);

/* Dropping the last reference waits for the sandbox to end. */
Box *box_ref(Box *box);
void box_unref(Box *box);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Box, box_unref)

/* The project's own model calls use the key of the latest caller who had one, and connections the
 * latest's proxy. */
void box_take_key(Box *box, const Caller *caller);

/* What a short command prints, run at the top of the project. It fails unless that succeeds. */
GString *box_output(const Box *box, const char *const *argv, const Wait *wait, GError **error);

Agent *box_take_agent(Box *box, const char *session_id);
void box_keep_agent(Box *box, const char *session_id, Agent *agent);

/* A paddock_client. One lock, its own, guards all that changes in it, its sessions and its jobs. */
#pragma once

#include <paddock.h>

#include "base/threads.h"
#include "client/call.h"

typedef struct Space Space;

struct paddock_client {
    /* These never change. */
    Client *engine; /* Where its calls go, which may be to a server. */
    Login login;
    json_t *caller, *options, *keys;
    /* For one of paddock_client_new(). Its paddock_call() goes by the process as it is then, and
     * its jobs fail with `flaw` where paddock_open() would have. */
    bool is_plain;
    GError *flaw;
    pid_t pid;
    int changed; /* A flag, for the dispatcher. */

    pthread_mutex_t lock;
    GQueue sessions; /* Those that have not ended, with a reference to each. */
    Space *shared;   /* The one that a new session joins, in that mode. Not owned. */
    guint64 job_count;
    GQueue queued, running; /* Of jobs, oldest first. */
    GQueue seated;          /* Of the spaces that count toward PADDOCK_MAX_SANDBOXES. */
    Workers threads;
    bool is_dispatching, is_closing;
};

/* The handles that the program holds each have a reference, and no thread of ours has any. So it
 * is the program's own thread that waits for ours to end. */
paddock_client *client_ref(paddock_client *client);

/* A forked child has none of our threads, and must leave its parent's engine alone. */
bool client_is_inherited(const paddock_client *client);
bool client_check_own(const paddock_client *client, GError **error);

/* Moves `*cause`, which may be NULL, to the program. Returns NULL. */
void *hand_over(paddock_error **error, GError **cause);

/* An operation's parameters from the program's JSON. */
json_t *params_parse(const char *text, GError **error);
/* A copy that brings `keys` along. */
json_t *params_with_keys(const json_t *params, json_t *keys);

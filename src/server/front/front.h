/* The HTTP door. It is open for as long as one call of `serve` lasts, with a thread for each
 * connection and that call's own to accept them and to watch the clock. */
#pragma once

#include "account/tokens.h"
#include "engine/caller.h"
#include "engine/engine.h"
#include "http/server.h"
#include "server/front/meters.h"
#include "server/front/site.h"
#include "server/front/throttle.h"

typedef struct {
    Engine *engine;
    const Caller *starter; /* The operator, who ran `serve`. Without one it has only previews. */
    Site site;
    Meters *meters;
    Throttle *throttle;
    guint peers_max, requests_each_max;
    Workers threads;
    int left;          /* A flag, raised when a peer leaves. */
    gint64 passes_due; /* When to check the peers' passes again. */

    pthread_mutex_t lock; /* Guards the rest, and what says so in a Peer. */
    GQueue peers;         /* Oldest first. */
    bool is_stopping;
} Front;

/* What a token gave, and must go on giving for as long as the request lasts. */
typedef struct {
    char *hash, *person_id;
    TokenKind kind;
    Role role;
} Pass;

/* One connection. */
typedef struct {
    Front *front;
    int fd; /* Shutting it down ends whatever the peer is doing. */
    char address[INET6_ADDRSTRLEN];
    struct Visit *visit; /* The request in progress, or NULL. */

    /* Under the front's lock. */
    GList link;
    gint64 deadline;
    bool is_known;   /* It has shown a good token. */
    bool is_busy;    /* Between a request's head and its answer. */
    bool is_endless; /* That request does not end by itself. */
    bool was_cut;
    Pass pass;

    pthread_mutex_t writing; /* Guards these three, and each write to the stream. */
    HttpRequest *stream;     /* One of events, which is pinged while it is quiet. */
    GBytes *ping;            /* What with, until the request is over. */
    gint64 ping_at;
} Peer;

/* Sends the caller a "server.listening" event and the stream of the log. Returns once they signal
 * and the requests in progress have ended. */
json_t *front_serve(Engine *engine, const Caller *caller, const json_t *params, GError **error);

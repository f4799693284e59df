/* A paddock_session, and the workspace that it is in. */
#pragma once

#include "client/library/client.h"

/* Whether a space counts toward PADDOCK_MAX_SANDBOXES. */
typedef enum {
    SEAT_NONE,
    SEAT_TAKEN,
    SEAT_YIELDING, /* Its sandbox is being ended for another's sake. */
} Seat;

/* A workspace as one client knows it, from before it is made. No two live sessions' spaces have
 * the same id. */
struct Space {
    /* These never change. */
    paddock_client *client;
    json_t *params;  /* Of workspace.create or, if it is there already, of workspace.get. */
    json_t *settled; /* The options that it is made by. NULL if it is there already. */
    json_t *keys;    /* Its first session's. */

    char *id, *name;  /* Each is set once. */
    bool is_busy;     /* A job has it alone, to make or to end it. */
    bool is_gone;     /* It has been removed. */
    bool was_used;    /* Until then, one that was there already is not ours to end. */
    guint sessions;   /* That have not ended. */
    guint jobs, uses; /* That are running, and those of them which need the sandbox. */
    Seat seat;
    gint64 idle_since;
    guint64 wanted_in; /* The dispatcher's latest round in which a job waited for its seat. */
};

struct paddock_session {
    /* These never change. */
    paddock_client *client;
    json_t *options, *keys;

    Space *space;       /* It changes only in session_arrive(), when no other job of its runs. */
    char *conversation; /* NULL until its first message has begun. */
    guint jobs;         /* That are queued or running, but for its endings. */
    guint endings;      /* The same. */
    /* Of the jobs that go one by one: whether one is running, and the latest round of the
     * dispatcher's in which one had to wait. */
    bool has_turn;
    guint64 waited_in;
    bool has_ended;
};

paddock_session *session_ref(paddock_session *session);
Space *space_ref(Space *space);

/* The client's lock must be held for the rest, or no other thread be left. */

void session_unref(paddock_session *session);
void space_unref(Space *space);
void space_seat(Space *space);
void space_unseat(Space *space);

/* That of a session which has not ended, or NULL. */
Space *space_find(const paddock_client *client, const char *id);
/* `status` is that of the workspace which the engine has given for a space that is `settled`. */
bool space_adopt(Space *space, const json_t *status, GError **error);
/* The same for any other. The session moves in with those that are there already. */
void session_arrive(paddock_session *session, const json_t *status);
/* It takes no more jobs, and no longer counts among its workspace's sessions. */
void session_retire(paddock_session *session);

/* A paddock_job, and the events that wait for its reader. While it is queued it has neither a
 * thread nor, unless the program asks for one, a descriptor, so that thousands can be. */
#pragma once

#include <stdatomic.h>

#include "client/library/result.h"
#include "client/library/session.h"

/* Of one job's events that have not been read. */
#define UNREAD_MAX ((size_t)4 << 20)

typedef enum {
    NEEDS_WORKSPACE = 1 << 0,
    NEEDS_SANDBOX = 1 << 1,
    NEEDS_TURN = 1 << 2,  /* Its session's others that do must have ended, if they came first. */
    NEEDS_QUIET = 1 << 3, /* All its session's jobs must have ended. */
} Needs;

typedef struct {
    const char *operation;
    /* On the job's own thread. Returns the operation's result. */
    json_t *(*perform)(paddock_job *job, GError **error);
    Needs needs;
    bool only_opens; /* If it fails, it has not used the workspace. */
} JobKind;

typedef enum { JOB_QUEUED, JOB_RUNNING, JOB_ENDED } JobState;
typedef enum { STOP_NONE, STOP_CANCELLED, STOP_TIMED_OUT } Stop;

struct paddock_job {
    /* These do not change once it has been started. */
    const JobKind *kind;
    paddock_client *client;
    paddock_session *session; /* Or NULL. */
    char *operation;
    json_t *params;
    GPtrArray *children; /* Jobs that it waits for and frees, or NULL. */

    atomic_bool is_cancelled; /* A wish, which the dispatcher turns into `stop`. */

    /* Its own thread's, and then its reader's. */
    paddock_result *result;
    GError *error;
    char *item; /* Of the reply's latest words. */

    /* Under the client's lock. */
    JobState state;
    guint64 number; /* Its place among all the client's. */
    GList link;     /* In the client's `queued` or `running`. */
    bool makes;     /* The workspace. */
    bool has_use;   /* Of the sandbox. */
    bool was_told_to_wait;
    Stop stop;
    gint64 deadline; /* Of a message and, once it is stopping, of its patience with the engine. */
    int stopping; /* A flag while it runs, which is raised at `stop` and at that last deadline. */
    bool gives_up;

    GQueue events;
    size_t unread, dropped;
    paddock_event *current; /* The reader has it. */
    pthread_cond_t changed;
    int readable; /* A flag, or -1. */
};

/* Takes `params`, which may be NULL. `session` may be NULL too. */
paddock_job *job_new(paddock_client *client, paddock_session *session, const JobKind *kind,
                     json_t *params);

/* Queues it, unless its `error` is set already. Returns it. */
paddock_job *job_start(paddock_job *job);

/* `text` is what the event adds to the reply. It may wait for the reader. */
void job_emit(paddock_job *job, const json_t *event, const char *text);

/* The client's lock must be held for these. */

/* job_start(), for a job that may be queued. */
void job_enqueue(paddock_job *job);
/* An EVENT_STATUS of the library's own. Takes `details`. */
void job_tell(paddock_job *job, const char *kind, json_t *details);
/* With its `result` or its `error`. The reader may free it as soon as the lock is released. */
void job_end(paddock_job *job);

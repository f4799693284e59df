/* What goes on in a sandbox after the call that began it, and tells of it in events: a process, or
 * a watch on a folder. Each has a thread, its keeper, which posts those.
 *
 * A feed holds no lease. It keeps nothing awake, is frozen with its sandbox and ends with it. Every
 * follower gets every event, and a slow one holds the keeper back. With none, the latest events
 * wait for the next, and a keeper that only pushes earlier ones out is slowed down. */
#pragma once

#include "engine/workspace.h"

typedef enum { FEED_PROCESS, FEED_WATCH } FeedKind;

typedef struct Feed Feed;
typedef struct Quota Quota;

typedef struct {
    Feed *feed;
    GQueue events;
    size_t weight; /* About the memory that they take. */
    int wake;      /* A flag. */
    bool was_dismissed;
} Follower;

struct Feed {
    FeedKind kind;
    Workspace *workspace;
    char *person_id, *token_id;
    Quota *quota;          /* That person's. */
    int stop, over, moved; /* Flags. The last says that a follower has read on, or has gone. */
    void *source;          /* The keeper's own, freed with the feed. */
    GDestroyNotify free_source;

    /* Under the engine's lock. Once set, `about` does not change. */
    json_t *about; /* With its `id` and any `tag`. NULL until it can be found. */
    bool is_over;

    pthread_mutex_t lock; /* Guards the rest. No other is taken under it. */
    GPtrArray *followers;
    Follower backlog;
    guint64 dropped; /* From the backlog. */
    json_t *result;  /* One of these two, once it has ended. */
    GError *error;
};

/* Fails if the workspace has too many of that kind. It counts until it has ended or is closed. */
Feed *feed_new(FeedKind kind, Workspace *workspace, const Caller *caller, GError **error);
void feed_unref(Feed *feed);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Feed, feed_unref)

/* Takes `about`. The keeper is given a reference to the feed, and must call feed_end(). */
void feed_launch(Feed *feed, json_t *about, WorkerFunction *keep);

/* These three are for the keeper. The first lowers `moved`, and the others take what they get. */
bool feed_has_room(Feed *feed);
void feed_post(Feed *feed, const char *kind, json_t *details, size_t size);
void feed_end(Feed *feed, json_t *result, GError *error);

/* The latest with that id or tag. One that has ended is found until somebody has been told so. */
Feed *feed_find(Workspace *workspace, FeedKind kind, const char *name, GError **error);
bool feed_has_ended(Feed *feed);
/* The `about` of each that has not ended, oldest first. */
json_t *feeds_list(Workspace *workspace, FeedKind kind);

Follower *feed_join(Feed *feed);
void follower_free(Follower *follower);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Follower, follower_free)
/* Sends the caller a "process.joined" or "watch.joined" with its `about`, then its events. Returns
 * as it ends. */
json_t *follower_run(Follower *follower, const Caller *caller, GError **error);

/* Empties the backlog, as {events, dropped}. With nothing left, it fails as the feed did. */
json_t *feed_take(Feed *feed, GError **error);

/* Whether somebody is waiting on a process there, as on a command that holds a lease. */
bool feeds_have_command(Workspace *workspace);
/* Ends the calls of all who follow anything there. What they follow goes on. */
void feeds_dismiss(Workspace *workspace);

/* These stop and forget, without waiting. Any of the ids may be NULL, for any. */
void feed_close(Feed *feed);
void feeds_close(Engine *engine, const char *workspace_id, const char *person_id,
                 const char *token_id);

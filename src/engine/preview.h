/* Previews: a draft's app, running in a sandbox of its own for the one person who asked. They are
 * in memory alone, and each has a thread from its start to its end. */
#pragma once

#include "engine/command.h"
#include "gateway/preview_proxy.h"

/* In hexadecimal digits. It is the first label of the preview's host, and no secret. */
#define PREVIEW_ID_LENGTH 20
#define PREVIEW_CONNECTIONS_MAX 256

typedef struct {
    const char *const *argv; /* NULL or empty for what the draft's files suggest. */
    json_int_t port;         /* 0 for whichever the app opens. */
    bool is_live;            /* Its files follow the draft. */
} PreviewRequest;

typedef struct Preview Preview;

struct Preview {
    char *id, *user;
    Workspace *workspace;
    Caller *caller; /* A copy, whose waits end with `stop`. */
    WorkspaceRow *row;
    Repo *repo;
    char **argv, *command; /* The second is for people. */
    json_t *detected;      /* As app_detect() gives it, or NULL if the command was given. */
    guint16 wanted_port;
    bool is_live;
    gint64 after;    /* Its events come after this one. */
    Preview *former; /* Its person's, which must end first. Only its own thread uses this. */

    /* Flags. It is `settled` once it answers or has ended, and `done` once its sandbox has gone. */
    int stop, settled, done;
    GError *error; /* Why it never answered. Final once it is settled. */

    pthread_mutex_t lock; /* Guards the rest. The engine's is never taken under it. */
    const char *ending;   /* The first reason that was given to stop it. */
    Box *box;
    guint16 port; /* 0 until it answers. */
    char *tree, *expires_at;
    Outcome outcome;
    guint connections;
    guint16 own_port; /* Of the listener that it has where no server stands in front, or 0. */
    GPtrArray *keys;  /* For preview_keys.c. */
};

Preview *preview_ref(Preview *preview);
void preview_unref(Preview *preview);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Preview, preview_unref)

/* Returns at once. It takes the place of any that the caller has. */
Preview *preview_start(Workspace *workspace, const Caller *caller, const PreviewRequest *request,
                       GError **error);
/* Until it answers. If the wait ends first, so does the preview. */
bool preview_await(Preview *preview, const Wait *wait, GError **error);
/* Does not wait. `reason` is a literal, and one of those in docs/previews.md. */
void preview_stop(Preview *preview, const char *reason);

bool preview_has_answered(Preview *preview);
json_t *preview_describe(Preview *preview);

/* Those that have not been stopped. Each of the three may be NULL, for any. */
GPtrArray *previews_list(Engine *engine, const char *id, const char *workspace_id,
                         const char *person_id);
/* Stops those, and waits until their sandboxes have gone. */
void previews_end(Engine *engine, const char *workspace_id, const char *person_id,
                  const char *reason);
bool previews_are_running(Engine *engine);

/* For a request that has shown its right to the preview. NULL if it has been refused. */
PreviewProxy *preview_admit(Preview *preview, HttpRequest *request, const char *origin);

/* The engine: one for each state folder. */
#pragma once

#include "account/bank.h"
#include "engine/caller.h"
#include "engine/warden.h"
#include "sandbox/hub.h"
#include "store/store.h"

typedef struct Engine Engine;
typedef struct Rooms Rooms;
typedef struct Spare Spare;
struct Preview;

struct Engine {
    char *state, *settings_file;
    /* In the state folder. Nothing in `scratch` outlives the engine. */
    char *repos, *sandboxes, *images, *scratch;
    Store *store;
    Bank *bank;
    Hub *hub;
    Warden *warden;
    char *local_team_id, *local_person_id;
    /* Opens the HTTP door, for as long as the call lasts. */
    json_t *(*serve)(Engine *engine, const Caller *caller, const json_t *params, GError **error);
    bool has_web_app;
    /* Opens a port on loopback that leads only to previews, for as long as that one lasts. */
    bool (*serve_preview)(struct Preview *preview, guint16 *ret_port, GError **error);

    Workers turns; /* And whatever else may start a sandbox with no caller waiting. */
    Workers previewers, spare_keepers;
    Workers background; /* Model calls, and whatever nobody waits for. */
    Workers removals;   /* Of files that nothing needs any more. */
    int changed;        /* A flag: time to see again whether anything is idle. */
    int stop;           /* A flag: somebody asked the engine to stop. */
    int access_changed; /* A flag: a token may no longer give what it did. */

    int approvals; /* Atomic. It counts them, so that a sandbox can tell that there has been none.
                    */

    pthread_mutex_t lock; /* Guards all below, and what says so in a Workspace. */
    bool is_closing;
    bool is_tending; /* See strays.h. */
    char tended[65]; /* A digest of what was last tried. */
    gint64 tended_at;
    Rooms *rooms;
    Spare *spare;             /* Ready, or being made. */
    guint spare_dismissals;   /* Under way. None is made meanwhile. */
    GQueue previews;          /* Oldest first, and not owned. */
    GQueue shells;            /* Not owned. */
    GQueue feeds;             /* Oldest first. */
    GHashTable *builds;       /* Of environments, by key: those under way. */
    GHashTable *key_removals; /* By owner and kind: the counters that loans point to. */
    GHashTable *workspaces;   /* Id to Workspace, for those touched since the engine started. */
    char *url;                /* While it serves HTTP. */
    char *preview_domain;     /* That server's, or NULL. */
};

/* The caller must be the only engine on `state`, a real path. */
Engine *engine_open(const char *state, const char *settings_file, GError **error);

/* Ends every sandbox, once no call or turn is running. Their files are kept. */
void engine_close(Engine *engine);

/* Where people reach its server, or would by the settings if it were serving. */
char *engine_url(Engine *engine, const Settings *settings);
/* It has one server at a time. A NULL `url` gives the claim up. */
bool engine_claim_url(Engine *engine, const char *url, const char *preview_domain, GError **error);
bool engine_check_unserved(Engine *engine, GError **error);

/* The engine: one for each state folder. */
#pragma once

#include "engine/warden.h"
#include "sandbox/hub.h"
#include "store/store.h"

typedef struct {
    char *state, *settings_file;
    /* In the state folder. Nothing in `scratch` outlives the engine. */
    char *repos, *sandboxes, *images, *scratch;
    Store *store;
    Hub *hub;
    Warden *warden;
    char *local_team_id, *local_person_id;

    Workers turns;
    Workers background; /* Model calls, and whatever nobody waits for. */
    Workers removals;   /* Of files that nothing needs any more. */
    int changed;        /* A flag: time to see again whether anything is idle. */
    int stop;           /* A flag: somebody asked the engine to stop. */

    int approvals; /* Atomic. It counts them, so that a sandbox can tell that there has been none.
                    */

    pthread_mutex_t lock; /* Guards all below, and what says so in a Workspace. */
    bool is_closing;
    GHashTable *builds;     /* Of environments, by key: those under way. */
    GHashTable *workspaces; /* Id to Workspace, for those touched since the engine started. */
} Engine;

/* The caller must be the only engine on `state`, a real path. */
Engine *engine_open(const char *state, const char *settings_file, GError **error);

/* Ends every sandbox, once no call or turn is running. Their files are kept. */
void engine_close(Engine *engine);

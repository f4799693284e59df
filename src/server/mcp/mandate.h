/* What the person has granted on the command line, and which workspaces the agent may use.
 *
 * Those are the ones that were named with --workspace, and the ones that were made under the same
 * mandate: for this server, from this folder and with these options, now or earlier. Any other may
 * have a mount, a secret or a host that was never granted. */
#pragma once

#include <pthread.h>

#include "base/json.h"
#include "client/connection.h"

#define MANDATE_WORKSPACES_MAX 20

typedef struct {
    Client *client;
    Login login;     /* As it was at the start. */
    json_t *grants;  /* Parameters for each new workspace. */
    json_t *options; /* {PARAMETER: OPTION}, of all that could have been granted. */
    json_t *lent;    /* {NAME: ID}, by --workspace. */
    char *records;   /* A folder, with a file called NAME and holding ID for each that was made. */

    pthread_mutex_t lock;
    guint making; /* Places that are reserved. */
    json_t *used; /* The ids of its own that this process may have woken. */
} Mandate;

/* From a file of JSON: the command's `params`, `lent` and `options`. Clear it in any case. */
bool mandate_open(Mandate *mandate, const char *path, GError **error);
void mandate_clear(Mandate *mandate);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Mandate, mandate_clear)

/* The id of the one with that name or id. The engine is not asked, so the refusal is the same
 * whether or not another has that name. */
char *mandate_find(const Mandate *mandate, const char *text, GError **error);
/* NULL unless that one is lent. */
const char *mandate_lent_name(const Mandate *mandate, const json_t *id);
void mandate_note_use(Mandate *mandate, const json_t *id);

/* These take a workspace's summary. */
bool mandate_covers(const Mandate *mandate, const json_t *workspace);
bool mandate_record(const Mandate *mandate, const json_t *workspace, GError **error);
void mandate_forget(const Mandate *mandate, const json_t *workspace);

/* {NAME: ID} of those that were made, some of which the person may have removed since. */
json_t *mandate_made(const Mandate *mandate);

/* A place for one more workspace, to be held until that is recorded. */
bool mandate_reserve(Mandate *mandate);
void mandate_release(Mandate *mandate);

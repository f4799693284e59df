/* Stored model keys and git tokens. A secret leaves here only for the address that it was stored
 * with, and for a call by its owner. Rows are as store/keys.h has them. */
#pragma once

#include "engine/engine.h"
#include "repo/url.h"

#define KEY_SIZE_MAX 4096
#define KEYS_EACH_MAX 200

typedef struct {
    const char *kind;    /* A vendor's name, or KEY_KIND_GIT. */
    const char *address; /* For a model it may be NULL: where the caller's calls go now. */
    const char *secret;
    bool is_teams;
} KeyRequest;

/* Returns its row. */
json_t *keyring_set(Engine *engine, const Caller *caller, const KeyRequest *request,
                    GError **error);
/* All work that holds it loses it too. */
bool keyring_remove(Engine *engine, const json_t *key, GError **error);
/* The same for all that are the person's own. */
bool keyring_remove_all(Engine *engine, const char *team_id, const char *person_id, GError **error);

/* Puts the caller's model keys, or else their team's, among their variables. A key that a local
 * caller has there stays. `brought`, which may be NULL, is a call's CALL_KEYS: these go before all
 * others, and are not stored. */
bool keyring_equip(Engine *engine, Caller *caller, const json_t *brought, GError **error);

/* What a git token for that remote is stored under. */
char *keyring_git_address(const Url *url);
/* `*ret` is NULL if the caller has none for it. */
bool keyring_git_token(Engine *engine, const Caller *caller, const Url *url, char **ret,
                       GError **error);

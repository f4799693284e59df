/* What people prove themselves with. Only hashes are here. One that has expired is never found. */
#pragma once

#include "base/json.h"
#include "store/store.h"

typedef struct {
    const char *id, *hash, *kind, *person_id;
    const char *label;      /* May be NULL. */
    const char *expires_at; /* NULL for never. */
} TokenRow;

/* Durable, like the removal. */
bool store_add_token(Store *store, const TokenRow *row, GError **error);
bool store_remove_token(Store *store, const char *id, GError **error);

/* Each is {token_id, kind, person_id, user, label, created_at, expires_at, last_used_at}. */

/* ERROR_NOT_FOUND if there is none. */
json_t *store_token_by_hash(Store *store, const char *hash, GError **error);
/* NULL if it was revoked. */
char *store_token_hash(Store *store, const char *id);
/* An array, oldest first. A NULL team or person is any. */
json_t *store_tokens(Store *store, const char *team_id, const char *person_id, GError **error);

/* To the minute, so that most requests write nothing. */
void store_note_token_use(Store *store, const char *id);

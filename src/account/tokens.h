/* Tokens: making them, and telling whose one is. Each has 192 random bits, so a plain SHA-256 is
 * all that its stored form needs, and looking that up leaks nothing by its timing. */
#pragma once

#include "store/teams.h"

/* Of one person, of each kind. A further session or link displaces the oldest. */
#define TOKENS_MAX 100

#define LINK_SECONDS (15 * 60)
#define INVITATION_SECONDS (7 * 24 * 3600)
#define SESSION_SECONDS (30 * 24 * 3600)

typedef enum {
    TOKEN_API,     /* In a header. */
    TOKEN_SESSION, /* In a cookie. */
    TOKEN_LINK,    /* Good for nothing but to be exchanged, once, for one of those. */
} TokenKind;

/* {token, token_id, user, expires_at}. With no `seconds` it never expires. `label` may be NULL. */
json_t *token_create(Store *store, const Member *member, TokenKind kind, const char *label,
                     gint64 seconds, GError **error);

char *token_hash(const char *token);

/* Whose it is now. ERROR_UNAUTHORIZED unless it is a living token of that kind. */
Member *token_identify(Store *store, const char *hash, TokenKind kind, char **ret_id,
                       GError **error);

/* Spends a link, and returns as token_create() does. */
json_t *token_redeem(Store *store, const char *link, TokenKind kind, const char *label,
                     GError **error);

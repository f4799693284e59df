/* The way into a preview. A link shows the server who is opening it, and gives its person a ticket.
 * That crosses to the preview's own origin, and gives a cookie. Only hashes are kept. */
#pragma once

#include "account/tokens.h"
#include "engine/preview.h"

/* On the server's origin, and on the preview's. A key follows each. */
#define PREVIEW_LINK_PATH "/preview/"
#define PREVIEW_TICKET_PATH "/.paddock/enter/"

typedef enum { KEY_LINK, KEY_TICKET, KEY_COOKIE } KeyKind;

/* The token with which a link was opened. What came of that link is good only while this is. */
typedef struct {
    char hash[65]; /* Empty for one who came by the socket. */
    TokenKind kind;
} Voucher;

/* It begins with the preview's id. */
char *preview_key_new(Preview *preview, KeyKind kind, const Voucher *voucher, guint seconds);
/* Any but a cookie is spent by this. */
bool preview_key_take(Preview *preview, KeyKind kind, const char *key, Voucher *ret);

/* A preview's origin, on the scheme and port of a server's URL. `domain` may be NULL. */
char *preview_origin(const char *id, const char *url, const char *domain);

/* For its own person alone. It is ERROR_CONFLICT if their browser could not reach the preview. */
char *preview_link_new(Preview *preview, const Caller *caller, GError **error);

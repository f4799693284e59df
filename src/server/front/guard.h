/* Who a request is from. A browser sends its cookie wherever a page tells it to, so a request with
 * one must also show that the page was ours. */
#pragma once

#include "server/front/visit.h"

#define SESSION_COOKIE "paddock_session"

void guard_note_address(Visit *visit);

bool guard_check_host(const Visit *visit, GError **error);
/* For a request that a page of another origin must not be able to make. */
bool guard_check_origin(const Visit *visit, GError **error);

/* Sets the visit's member, pass and caller. */
bool guard_identify(Visit *visit, GError **error);
/* The same by a token's hash, which it takes. */
bool guard_take_hash(Visit *visit, char *hash, TokenKind kind, GError **error);
/* Says who `caller` is: the visit's own, or another for a visit that makes several calls. */
void guard_fill_caller(const Visit *visit, Caller *caller);

/* Refuses an address that has been wrong too often. */
bool guard_check_rate(const Visit *visit, GError **error);
void guard_count_failure(const Visit *visit);

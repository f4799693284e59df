/* A request's or an answer's headers, with names in lower case. */
#pragma once

#include <glib.h>

typedef GHashTable Headers;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Headers, g_hash_table_unref)

Headers *headers_new(void);

/* A repeated name adds to its value, after a comma. A header with a control character in it, or
 * a name that is not a token, is dropped. */
void headers_add(Headers *headers, const char *name, const char *value);

/* As Authorization: Bearer TOKEN. */
void headers_add_bearer(Headers *headers, const char *token);
/* Each replaces any of its name. `more` may be NULL. */
void headers_put_all(Headers *headers, Headers *more);

static inline const char *headers_get(Headers *headers, const char *name)
{
    return g_hash_table_lookup(headers, name);
}

/* Those whose names match one of the shell patterns. */
Headers *headers_select(Headers *headers, const char *const *patterns);

/* The value of the first cookie with that name, or NULL. */
char *headers_cookie(Headers *headers, const char *name);

/* What follows that scheme, in any case, in the Authorization header. NULL if it has another. */
const char *headers_credentials(Headers *headers, const char *scheme);
/* Appends their lines, as a head has them. */
void headers_print(Headers *headers, GString *head);

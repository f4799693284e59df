/* Workspaces' terms, and which tokens have been given a key to one that has a term. */
#pragma once

#include "base/json.h"
#include "store/store.h"

typedef enum { EXPIRY_END, EXPIRY_PAUSE, EXPIRY_RELEASE, EXPIRIES } Expiry;

typedef struct {
    gint64 ends_at; /* In milliseconds since 1970. If it is paused, when that was. */
    gint64 seconds; /* Its length when it was last set. */
    Expiry on_expiry;
    bool is_paused, wakes;
    json_t *labels; /* NULL if the workspace has no term. */
} Term;

static inline void term_clear(Term *term)
{
    json_decref(term->labels);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Term, term_clear)

bool store_term(Store *store, const char *workspace_id, Term *ret, GError **error);
/* These two are durable. */
bool store_set_term(Store *store, const char *workspace_id, const Term *term, GError **error);
bool store_remove_term(Store *store, const char *workspace_id, GError **error);
/* [{workspace_id, ends_at}] of those that are not paused, in every team. */
json_t *store_running_terms(Store *store, GError **error);

/* A row goes with its token or its term. */
bool store_add_keyholder(Store *store, const char *workspace_id, const char *token_id,
                         GError **error);
/* [{workspace_id, token_id}] */
json_t *store_keyholders(Store *store, GError **error);

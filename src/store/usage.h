/* What model calls used, as the gateway saw it. Nothing of a request or an answer is here. */
#pragma once

#include "base/json.h"
#include "store/store.h"

#define MILLIONTHS 1e6

typedef struct {
    gint64 input, output, cache_read, cache_write; /* The first is what the cache had no part in. */
} Tokens;

static inline gint64 tokens_in(const Tokens *tokens)
{
    return tokens->input + tokens->cache_read + tokens->cache_write;
}

typedef struct {
    Tokens tokens;
    gint64 calls;
    gint64 cost; /* In millionths of a dollar. */
    bool is_estimate;
    gint64 searches; /* Of the web, by the provider. They are priced, and not stored. */
} Usage;

typedef struct {
    char *team_id, *person_id;
    char *workspace_id; /* NULL for `paddock run`. */
} Spender;

Spender spender_copy(const Spender *spender);
void spender_clear(Spender *spender);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Spender, spender_clear)

/* `session_id` is NULL for a call by the project's own code. */
bool store_add_usage(Store *store, const Spender *spender, const char *session_id,
                     const char *model, const char *at, const Usage *usage, GError **error);

/* Of one session or, if that is NULL, of all in the workspace. */
bool store_total_usage(Store *store, const char *workspace_id, const char *session_id, Usage *ret,
                       GError **error);
/* {MODEL: {input_tokens, output_tokens, cost_usd}} */
json_t *store_usage_by_model(Store *store, const char *workspace_id, const char *session_id);

/* {choices, spent, growth, needs} of a workspace. */
json_t *store_spending(Store *store, const char *workspace_id, GError **error);
/* Its growth never falls. */
void store_set_spending(Store *store, const char *workspace_id, gint64 growth, gint64 needs);

/* {calls, input_tokens, output_tokens, cache_*_input_tokens, cost_usd, estimated} */
json_t *usage_describe(const Usage *usage);

/* What model calls used, as the gateway saw it. Nothing of a request or an answer is here. */
#pragma once

#include "store/store.h"

typedef struct {
    gint64 input, output, cache_read, cache_write;
} Tokens;

typedef struct {
    char *team_id, *person_id;
    char *workspace_id; /* NULL for `paddock run`. */
} Spender;

bool store_add_usage(Store *store, const Spender *spender, const char *model, const Tokens *tokens,
                     GError **error);
bool store_total_usage(Store *store, const char *workspace_id, gint64 *ret_calls, Tokens *ret,
                       GError **error);

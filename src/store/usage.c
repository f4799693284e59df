#include "store/usage.h"

#include "base/ids.h"
#include "store/query.h"

bool store_add_usage(Store *store, const Spender *spender, const char *model, const Tokens *tokens,
                     GError **error)
{
    g_autofree char *now = timestamp_now();
    return store_write(
        store, ORDINARY, error,
        "INSERT INTO model_calls VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, 0, 0)", "sssssiiii",
        spender->team_id, spender->person_id, spender->workspace_id, now, model, tokens->input,
        tokens->output, tokens->cache_read, tokens->cache_write);
}

bool store_total_usage(Store *store, const char *workspace_id, gint64 *ret_calls, Tokens *ret,
                       GError **error)
{
    g_auto(Query) query = query_start(store,
                                      "SELECT count(*), sum(input_tokens), sum(output_tokens), "
                                      "sum(cache_read_tokens), sum(cache_write_tokens) "
                                      "FROM model_calls WHERE workspace_id = ?",
                                      "s", workspace_id);
    if (!query_next(&query))
        return store_fail(store, error);
    *ret_calls = query_integer(&query, 0);
    *ret = (Tokens){query_integer(&query, 1), query_integer(&query, 2), query_integer(&query, 3),
                    query_integer(&query, 4)};
    return true;
}

#include "store/usage.h"

#include "store/query.h"

Spender spender_copy(const Spender *spender)
{
    return (Spender){g_strdup(spender->team_id), g_strdup(spender->person_id),
                     g_strdup(spender->workspace_id)};
}

void spender_clear(Spender *spender)
{
    g_free(spender->team_id);
    g_free(spender->person_id);
    g_free(spender->workspace_id);
}

bool store_add_usage(Store *store, const Spender *spender, const char *session_id,
                     const char *model, const char *at, const Usage *usage, GError **error)
{
    const Tokens *tokens = &usage->tokens;
    return store_write(store, ORDINARY, error,
                       "INSERT INTO model_calls VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                       "sssssiiiisii", spender->team_id, spender->person_id, spender->workspace_id,
                       at, model, tokens->input, tokens->output, tokens->cache_read,
                       tokens->cache_write, session_id, usage->cost, (gint64)usage->is_estimate);
}

bool store_total_usage(Store *store, const char *workspace_id, const char *session_id, Usage *ret,
                       GError **error)
{
    g_auto(Query) query = query_start(
        store,
        "SELECT sum(input_tokens), sum(output_tokens), sum(cache_read_tokens), "
        "sum(cache_write_tokens), count(*), sum(cost), max(is_estimate) FROM model_calls "
        "WHERE workspace_id = ?1 AND (?2 IS NULL OR session_id = ?2)",
        "ss", workspace_id, session_id);
    if (!query_next(&query))
        return store_fail(store, error);
    *ret = (Usage){{query_integer(&query, 0), query_integer(&query, 1), query_integer(&query, 2),
                    query_integer(&query, 3)},
                   query_integer(&query, 4),
                   query_integer(&query, 5),
                   query_integer(&query, 6)};
    return true;
}

json_t *store_usage_by_model(Store *store, const char *workspace_id, const char *session_id)
{
    g_auto(Query) query = query_start(
        store,
        "SELECT model, sum(input_tokens), sum(output_tokens), sum(cost) FROM "
        "model_calls WHERE workspace_id = ? AND session_id = ? GROUP BY model LIMIT 100",
        "ss", workspace_id, session_id);
    json_t *models = json_object();
    while (query_next(&query)) {
        g_autofree char *model = query_string(&query, 0);
        json_object_set_new(models, model,
                            json_pack("{sI sI sf}", "input_tokens",
                                      (json_int_t)query_integer(&query, 1), "output_tokens",
                                      (json_int_t)query_integer(&query, 2), "cost_usd",
                                      (double)query_integer(&query, 3) / MILLIONTHS));
    }
    return models;
}

json_t *store_spending(Store *store, const char *workspace_id, GError **error)
{
    g_auto(Query) query = query_start(
        store,
        "SELECT choices, (SELECT sum(cost) FROM model_calls WHERE workspace_id = ?1) AS spent, "
        "allowance_growth AS growth, round_needs AS needs FROM workspaces WHERE id = ?1",
        "s", workspace_id);
    g_autoptr(json_t) rows = query_objects(&query, error);
    if (rows && !json_array_size(rows))
        fail(error, ERROR_NOT_FOUND, "the workspace has been removed");
    return json_incref(json_array_get(rows, 0));
}

void store_set_spending(Store *store, const char *workspace_id, gint64 growth, gint64 needs)
{
    store_write(
        store, ORDINARY, NULL,
        "UPDATE workspaces SET allowance_growth = max(allowance_growth, ?), round_needs = ? "
        "WHERE id = ?",
        "iis", growth, needs, workspace_id);
}

json_t *usage_describe(const Usage *usage)
{
    const Tokens *tokens = &usage->tokens;
    return json_pack("{sI sI sI sI sI sf sb}", "calls", (json_int_t)usage->calls, "input_tokens",
                     (json_int_t)tokens->input, "output_tokens", (json_int_t)tokens->output,
                     "cache_read_input_tokens", (json_int_t)tokens->cache_read,
                     "cache_creation_input_tokens", (json_int_t)tokens->cache_write, "cost_usd",
                     (double)usage->cost / MILLIONTHS, "estimated", usage->is_estimate);
}

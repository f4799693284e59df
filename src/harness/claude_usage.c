#include "harness/claude_usage.h"

#include "base/string_sets.h"

static double number(const json_t *object, const char *key)
{
    return CLAMP(json_number_value(json_object_get(object, key)), 0, 1e15);
}

static void report_cost(const json_t *result, int turns, Exchange *exchange)
{
    json_t *models = json_object_get(result, "modelUsage");
    json_t *per_model = json_object();
    for (void *each = json_object_iter(models); each; each = json_object_iter_next(models, each)) {
        const json_t *used = json_object_iter_value(each);
        json_object_set_new(per_model, json_object_iter_key(each),
                            json_pack("{sI sI sf}", "input_tokens",
                                      json_get_integer(used, "inputTokens"), "output_tokens",
                                      json_get_integer(used, "outputTokens"), "cost_usd",
                                      number(used, "costUSD")));
    }
    exchange->emit(exchange->data, EVENT_COST_UPDATE,
                   json_pack("{s{sf si so}}", "metadata", "total_cost_usd",
                             number(result, "total_cost_usd"), "turn_count", turns, "per_model",
                             per_model));
}

/* What the last call was sent is what the context holds. Asking `/context` for its parts would
 * take two dozen more calls. */
static void report_context(const json_t *result, const json_t *answer, Exchange *exchange)
{
    const char *model = json_get_string(answer, "model");
    double window =
        number(json_object_get(json_object_get(result, "modelUsage"), model), "contextWindow");
    double used = 0;
    for (const char *const *key =
             STRV("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens");
         *key; key++)
        used += number(json_object_get(answer, "usage"), *key);
    if (window >= 1)
        exchange->emit(exchange->data, EVENT_CONTEXT_UPDATE,
                       json_pack("{s{sI sI sf ss s[]}}", "metadata", "tokens_used",
                                 (json_int_t)used, "context_window", (json_int_t)window,
                                 "percent_used", 100 * used / window, "model", model,
                                 "categories"));
}

void claude_usage_report(const json_t *result, const json_t *answer, int turns, Exchange *exchange)
{
    report_context(result, answer, exchange);
    report_cost(result, turns, exchange);
}

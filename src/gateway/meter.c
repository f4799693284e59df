#include "gateway/meter.h"

#include <string.h>

#include "base/json.h"

/* Far above any real call, and low enough that sums cannot overflow. */
#define TOKENS_MAX G_MAXINT32
#define SEARCHES_MAX 10000
#define BYTES_PER_TOKEN 4

void meter_init(Meter *meter, Vendor vendor, bool is_event_stream)
{
    *meter = (Meter){.vendor = vendor,
                     .is_event_stream = is_event_stream,
                     .text = g_string_new(NULL),
                     .usage.calls = 1};
}

static gint64 figure(const json_t *usage, const char *name)
{
    return CLAMP(json_get_integer(usage, name), 0, TOKENS_MAX);
}

/* Each figure in a stream is the total so far. */
static void take(gint64 *total, const json_t *usage, const char *name)
{
    *total = MAX(*total, figure(usage, name));
}

static void read_anthropic(Meter *meter, const json_t *usage, bool is_start)
{
    Tokens *tokens = &meter->usage.tokens;
    take(&tokens->input, usage, "input_tokens");
    take(&tokens->output, usage, "output_tokens");
    take(&tokens->cache_read, usage, "cache_read_input_tokens");
    take(&tokens->cache_write, usage, "cache_creation_input_tokens");
    take(&meter->usage.searches, json_object_get(usage, "server_tool_use"), "web_search_requests");
    meter->usage.searches = MIN(meter->usage.searches, SEARCHES_MAX);
    meter->has_input = true;
    meter->has_output |= !is_start;
}

/* Here the input includes what was cached. */
static void read_openai(Meter *meter, const json_t *usage)
{
    bool is_chat = json_object_get(usage, "prompt_tokens");
    const json_t *details =
        json_object_get(usage, is_chat ? "prompt_tokens_details" : "input_tokens_details");
    Tokens *tokens = &meter->usage.tokens;
    gint64 input = figure(usage, is_chat ? "prompt_tokens" : "input_tokens");
    tokens->cache_read = MIN(input, figure(details, "cached_tokens"));
    tokens->cache_write = MIN(input - tokens->cache_read, figure(details, "cache_write_tokens"));
    tokens->input = input - tokens->cache_read - tokens->cache_write;
    tokens->output = figure(usage, is_chat ? "completion_tokens" : "output_tokens");
    meter->has_input = meter->has_output = true;
}

static gint64 count_searches(const json_t *items)
{
    gint64 count = 0;
    for (size_t i = 0; i < json_array_size(items); i++)
        count += json_has_string(json_array_get(items, i), "type", "web_search_call");
    return MIN(count, SEARCHES_MAX);
}

/* A whole answer, an event around one, or an event with figures of its own. */
static void read_object(Meter *meter, const char *text)
{
    meter->deltas += strstr(text, "\"delta\"") != NULL;
    bool is_wanted = strstr(text, "\"usage\"") || !*meter->model;
    g_autoptr(json_t) value = is_wanted ? json_loads(text, JSON_ALLOW_NUL, NULL) : NULL;
    bool is_start = json_has_string(value, "type", "message_start");
    const json_t *inner = json_object_get(value, is_start ? "message" : "response");
    const json_t *answer = inner ? inner : value, *usage = json_object_get(answer, "usage");
    if (json_get_string(answer, "model"))
        g_strlcpy(meter->model, json_get_string(answer, "model"), sizeof meter->model);
    if (json_is_object(usage) && meter->vendor == VENDOR_ANTHROPIC)
        read_anthropic(meter, usage, is_start);
    else if (json_is_object(usage))
        read_openai(meter, usage);
    if (json_is_array(json_object_get(answer, "output")))
        meter->usage.searches = count_searches(json_object_get(answer, "output"));
}

static void end_text(Meter *meter)
{
    const char *prefix = meter->is_event_stream ? "data:" : "";
    if (!meter->overflowed && g_str_has_prefix(meter->text->str, prefix))
        read_object(meter, meter->text->str + strlen(prefix));
    g_string_truncate(meter->text, 0);
    meter->overflowed = false;
}

void meter_feed(Meter *meter, const char *bytes, size_t size)
{
    meter->bytes += (gint64)size;
    for (size_t i = 0; i < size; i++) {
        if (meter->is_event_stream && (bytes[i] == '\n' || bytes[i] == '\r'))
            end_text(meter);
        else if (meter->text->len < METER_TEXT_MAX)
            g_string_append_c(meter->text, bytes[i]);
        else
            meter->overflowed = true;
    }
}

void meter_finish(Meter *meter, gint64 input, gint64 output_most)
{
    end_text(meter);
    g_string_free(g_steal_pointer(&meter->text), TRUE);
    Tokens *tokens = &meter->usage.tokens;
    if (!meter->has_input)
        tokens->input = input;
    gint64 seen = meter->is_event_stream ? meter->deltas : meter->bytes / BYTES_PER_TOKEN;
    if (!meter->has_output)
        tokens->output = MAX(tokens->output, MIN(seen, output_most));
    meter->usage.is_estimate = !meter->has_input || !meter->has_output;
}

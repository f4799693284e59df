#include "gateway/meter.h"

#include <string.h>

#include "base/json.h"

/* Far above any real call, and low enough that sums cannot overflow. */
#define TOKENS_MAX G_MAXINT32

void meter_init(Meter *meter, bool is_event_stream)
{
    *meter = (Meter){.is_event_stream = is_event_stream, .text = g_string_new(NULL)};
}

/* Each figure in a stream is the total so far. */
static void take(gint64 *total, const json_t *usage, const char *name)
{
    *total = CLAMP(json_get_integer(usage, name), *total, TOKENS_MAX);
}

/* A whole message, a message_start event around one, or a message_delta event. */
static void read_object(Meter *meter, const char *text)
{
    g_autoptr(json_t) value =
        strstr(text, "\"usage\"") ? json_loads(text, JSON_ALLOW_NUL, NULL) : NULL;
    const json_t *message =
        json_has_string(value, "type", "message_start") ? json_object_get(value, "message") : value;
    const json_t *usage = json_object_get(message, "usage");
    take(&meter->tokens.input, usage, "input_tokens");
    take(&meter->tokens.output, usage, "output_tokens");
    take(&meter->tokens.cache_read, usage, "cache_read_input_tokens");
    take(&meter->tokens.cache_write, usage, "cache_creation_input_tokens");
    if (json_get_string(message, "model"))
        g_strlcpy(meter->model, json_get_string(message, "model"), sizeof meter->model);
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
    for (size_t i = 0; i < size; i++) {
        if (meter->is_event_stream && (bytes[i] == '\n' || bytes[i] == '\r'))
            end_text(meter);
        else if (meter->text->len < METER_TEXT_MAX)
            g_string_append_c(meter->text, bytes[i]);
        else
            meter->overflowed = true;
    }
}

void meter_finish(Meter *meter)
{
    end_text(meter);
    g_string_free(g_steal_pointer(&meter->text), TRUE);
}

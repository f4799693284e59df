#include "provider/e2b/events.h"

#include "base/string_sets.h"
#include "http/envelope.h"
#include "http/rest.h"

static void append_data(GString *output, const json_t *data)
{
    for (const char *const *stream = STRV("stdout", "stderr"); *stream; stream++) {
        const char *text = json_get_string(data, *stream);
        gsize size = 0;
        g_autofree guchar *bytes = g_base64_decode(text ? text : "", &size);
        g_string_append_len(output, (const char *)bytes, (gssize)size);
    }
}

static bool read_message(guint8 flags, const json_t *message, GString *output, bool *has_ended,
                         GError **error)
{
    const json_t *event = json_object_get(message, "event");
    append_data(output, json_object_get(event, "data"));
    *has_ended = json_object_get(event, "end") != NULL;

    const json_t *failure = flags ? json_object_get(message, "error") : NULL;
    if (!failure)
        return true;
    const char *words = json_get_string(failure, "message");
    g_autofree char *line = rest_quote(words ? words : "no reason");
    return fail(error,
                json_has_string(failure, "code", "unavailable") ? ERROR_UNAVAILABLE : ERROR_FAILED,
                "E2B's envd could not run a command: %s", line);
}

GString *events_output(const char *bytes, size_t size, GError **error)
{
    g_autoptr(GString) output = g_string_new(NULL);
    for (Reader in = {(const uint8_t *)bytes, size};;) {
        g_autoptr(json_t) message = NULL;
        guint8 flags;
        if (!envelope_take(&in, G_MAXSIZE, &flags, &message, NULL)) {
            fail(error, ERROR_FAILED, "E2B's envd sent what is no stream of events");
            return NULL;
        }
        if (!message)
            break;
        bool has_ended = false;
        if (!read_message(flags, message, output, &has_ended, error))
            return NULL;
        if (has_ended)
            return g_steal_pointer(&output);
    }
    fail(error, ERROR_UNAVAILABLE, "E2B's envd did not say how a command ended");
    return NULL;
}

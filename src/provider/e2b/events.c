#include "provider/e2b/events.h"

#include "base/string_sets.h"

#define HEAD_SIZE 5
#define FLAG_LAST 2

GBytes *events_wrap(const json_t *message)
{
    g_autofree char *text = json_to_line(message);
    guint32 length = GUINT32_TO_BE((guint32)strlen(text));
    GString *whole = g_string_new_len("", 1);
    g_string_append_len(whole, (const char *)&length, sizeof length);
    return g_string_free_to_bytes(g_string_append(whole, text));
}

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
    if (!json_is_object(message) || (flags & ~FLAG_LAST))
        return fail(error, ERROR_FAILED, "E2B's envd sent what is no stream of events");
    const json_t *event = json_object_get(message, "event");
    append_data(output, json_object_get(event, "data"));
    *has_ended = json_object_get(event, "end") != NULL;

    const json_t *failure = flags ? json_object_get(message, "error") : NULL;
    if (!failure)
        return true;
    const char *words = json_get_string(failure, "message");
    g_autofree char *line = g_strdelimit(g_strdup(words ? words : "no reason"), "\r\n", ' ');
    return fail(error,
                json_has_string(failure, "code", "unavailable") ? ERROR_UNAVAILABLE : ERROR_FAILED,
                "E2B's envd could not run a command: %.600s", line);
}

GString *events_output(const char *bytes, size_t size, GError **error)
{
    g_autoptr(GString) output = g_string_new(NULL);
    for (guint32 length; size >= HEAD_SIZE;
         bytes += HEAD_SIZE + length, size -= HEAD_SIZE + length) {
        memcpy(&length, bytes + 1, sizeof length);
        length = GUINT32_FROM_BE(length);
        /* Text that is no stream at all has a wild flag, and must not pass for a cut. */
        if (length > size - HEAD_SIZE && !(*bytes & ~FLAG_LAST))
            break;
        g_autoptr(json_t) message =
            json_loadb(bytes + HEAD_SIZE, MIN(length, size - HEAD_SIZE), 0, NULL);
        bool has_ended = false;
        if (!read_message((guint8)*bytes, message, output, &has_ended, error))
            return NULL;
        if (has_ended)
            return g_steal_pointer(&output);
    }
    fail(error, ERROR_UNAVAILABLE, "E2B's envd did not say how a command ended");
    return NULL;
}

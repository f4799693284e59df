#include "http/envelope.h"

GBytes *envelope_wrap(guint8 flags, const json_t *message)
{
    g_autofree char *text = json_to_line(message);
    guint32 length = GUINT32_TO_BE((guint32)strlen(text));
    GString *whole = g_string_new_len((const char *)&flags, 1);
    g_string_append_len(whole, (const char *)&length, sizeof length);
    return g_string_free_to_bytes(g_string_append(whole, text));
}

bool envelope_take(Reader *in, size_t size_max, guint8 *ret_flags, json_t **ret, GError **error)
{
    Reader rest = *in;
    uint32_t flags, size;
    if (!take_big_endian(&rest, 1, &flags) || !take_big_endian(&rest, 4, &size))
        return true;
    if (flags & ~(uint32_t)ENVELOPE_LAST)
        return fail(error, ERROR_INVALID, "a message is compressed, or is in no envelope");
    if (size > size_max)
        return fail(error, ERROR_TOO_LARGE, "a message can have %zu bytes", size_max);
    const char *text = (const char *)rest.at;
    if (!take_skip(&rest, size))
        return true;
    g_autoptr(json_t) message = json_loadb(text, size, 0, NULL);
    if (!json_is_object(message))
        return fail(error, ERROR_INVALID, "a message is not a JSON object, or has a \\u0000");
    *in = rest;
    *ret_flags = (guint8)flags;
    *ret = g_steal_pointer(&message);
    return true;
}

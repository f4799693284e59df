#include "base/json.h"

#include "base/text.h"

#include <string.h>

json_t *json_text(const char *text)
{
    return text ? json_text_sized(text, strlen(text)) : json_null();
}

json_t *json_text_sized(const char *text, size_t size)
{
    g_autofree char *valid = g_utf8_make_valid(size ? text : "", (gssize)size);
    return json_string_nocheck(valid);
}

json_t *json_bytes(const char *bytes)
{
    json_t *string = json_string(bytes);
    if (string || !bytes)
        return string ? string : json_null();
    g_autofree char *encoded = g_base64_encode((const guchar *)bytes, strlen(bytes));
    return json_pack("{ss}", "base64", encoded);
}

json_t *json_bytes_list(const char *const *list)
{
    json_t *array = json_array();
    for (; list && *list; list++)
        json_array_append_new(array, json_bytes(*list));
    return array;
}

char *json_to_bytes(const json_t *value)
{
    const char *encoded = json_get_string(value, "base64");
    gsize size = json_string_length(value);
    g_autofree guchar *decoded = encoded ? g_base64_decode(encoded, &size) : NULL;
    const char *bytes = encoded ? (const char *)decoded : json_string_value(value);
    return bytes && !memchr(bytes, '\0', size) ? g_strndup(bytes, size) : NULL;
}

char **json_to_bytes_list(const json_t *array)
{
    if (!json_is_array(array))
        return NULL;
    g_auto(GStrv) list = g_new0(char *, json_array_size(array) + 1);
    for (size_t i = 0; i < json_array_size(array); i++) {
        list[i] = json_to_bytes(json_array_get(array, i));
        if (!list[i])
            return NULL;
    }
    return g_steal_pointer(&list);
}

char *json_to_line(const json_t *value)
{
    return json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
}

json_t *json_read_file(const char *path, GError **error)
{
    g_autofree char *text = NULL;
    gsize size;
    if (!g_file_get_contents(path, &text, &size, error))
        return NULL;
    size_t skip = text_mark_size(text);
    json_error_t mistake;
    g_autoptr(json_t) value =
        json_loadb(text + skip, size - skip, JSON_REJECT_DUPLICATES, &mistake);
    if (json_is_object(value))
        return g_steal_pointer(&value);
    fail(error, ERROR_INVALID, "%s: line %d: %s. It must be a JSON object, saved as UTF-8", path,
         value ? 1 : mistake.line, value ? "a list" : mistake.text);
    return NULL;
}

static int hash_some(const char *text, size_t size, void *checksum)
{
    g_checksum_update(checksum, (const guchar *)text, (gssize)size);
    return 0;
}

char *json_digest(const json_t *value)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    json_dump_callback(value, hash_some, checksum, JSON_COMPACT | JSON_SORT_KEYS);
    return g_strdup(g_checksum_get_string(checksum));
}

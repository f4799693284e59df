/* JSON strings are Unicode, while paths, arguments and output are bytes. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

#include "base/error.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* For reading: what is not UTF-8 becomes U+FFFD. NULL becomes null. */
json_t *json_text(const char *text);
json_t *json_text_sized(const char *text, size_t size);

/* Exact: a string where that will do, else {"base64": "..."}. */
json_t *json_bytes(const char *bytes);
json_t *json_bytes_list(const char *const *list);

/* The reverse. NULL for any other value, and for bytes that include NUL. */
char *json_to_bytes(const json_t *value);
char **json_to_bytes_list(const json_t *array);

/* A member's string, or NULL if it is anything else. */
static inline const char *json_get_string(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static inline bool json_get_flag(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

static inline json_int_t json_get_integer(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static inline bool json_has_string(const json_t *object, const char *key, const char *expected)
{
    return g_strcmp0(json_get_string(object, key), expected) == 0;
}

static inline bool json_list_has(const json_t *list, const char *text)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (g_strcmp0(json_string_value(json_array_get(list, i)), text) == 0)
            return true;
    return false;
}

/* On one line. Free with g_free(). */
char *json_to_line(const json_t *value);

/* A SHA-256 in hex, whatever the order of members. Free with g_free(). */
char *json_digest(const json_t *value);

/* An object from a file that a person wrote. A mistake names the file and its line. */
json_t *json_read_file(const char *path, GError **error);

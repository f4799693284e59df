#include "gateway/splice.h"

#include <string.h>

#include "base/json.h"

typedef struct {
    guint start, end;
} Span;

static guint skip_space(const GByteArray *body, guint at)
{
    while (at < body->len && g_ascii_isspace(body->data[at]))
        at++;
    return at;
}

static guint skip_string(const GByteArray *body, guint at)
{
    for (at++; at < body->len && body->data[at] != '"'; at++)
        at += body->data[at] == '\\';
    return at + 1;
}

/* Up to the comma or the bracket that follows it. */
static guint skip_value(const GByteArray *body, guint at)
{
    for (guint depth = 0; at < body->len;) {
        guint8 c = body->data[at];
        if (!depth && (c == ',' || c == '}'))
            break;
        depth += (guint)(c == '{' || c == '[') - (guint)(c == '}' || c == ']');
        at = c == '"' ? skip_string(body, at) : at + 1;
    }
    return at;
}

/* A name may be written with escapes. */
static bool is_name(const GByteArray *body, Span span, const char *name)
{
    g_autoptr(json_t) text = json_loadb((const char *)body->data + span.start,
                                        span.end - span.start, JSON_DECODE_ANY, NULL);
    return g_strcmp0(json_string_value(text), name) == 0;
}

static void replace(GByteArray *body, Span span, const char *text)
{
    guint size = (guint)strlen(text), tail = body->len - span.end;
    g_byte_array_set_size(body, MAX(body->len, span.start + size + tail));
    memmove(body->data + span.start + size, body->data + span.end, tail);
    memcpy(body->data + span.start, text, size); /* NOLINT(bugprone-not-null-terminated-result) */
    g_byte_array_set_size(body, span.start + size + tail);
}

/* The value of that member of the object at `object`. One that is missing is added, as null. */
static Span find_or_add(GByteArray *body, guint object, const char *name)
{
    guint first = skip_space(body, object + 1);
    for (guint at = first; at < body->len && body->data[at] == '"';) {
        Span key = {at, skip_string(body, at)};
        guint start = skip_space(body, skip_space(body, key.end) + 1),
              end = skip_value(body, start);
        if (is_name(body, key, name))
            return (Span){start, end};
        at = end < body->len && body->data[end] == ',' ? skip_space(body, end + 1) : end;
    }
    g_autofree char *member =
        g_strdup_printf("\"%s\":null%s", name, body->data[first] == '}' ? "" : ",");
    replace(body, (Span){first, first}, member);
    return find_or_add(body, object, name);
}

void splice_member(GByteArray *body, const char *outer, const char *name, const char *value)
{
    guint object = skip_space(body, 0);
    if (outer) {
        Span span = find_or_add(body, object, outer);
        if (body->data[span.start] != '{')
            replace(body, span, "{}");
        object = span.start;
    }
    replace(body, find_or_add(body, object, name), value);
}

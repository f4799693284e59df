#include "harness/lines.h"

#include <string.h>

#include "base/json_bulk.h"

void lines_init(Lines *lines)
{
    *lines = (Lines){.pending = g_string_new(NULL)};
}

void lines_clear(Lines *lines)
{
    g_string_free(g_steal_pointer(&lines->pending), TRUE);
}

void lines_feed(Lines *lines, const char *bytes, size_t size)
{
    g_string_append_len(lines->pending, bytes, (gssize)size);
}

/* The UTF-16 unit that a \u escape at `text` stands for, or -1. */
static int escaped_unit(const char *text, size_t left)
{
    if (left < 6 || text[0] != '\\' || text[1] != 'u')
        return -1;
    int unit = 0;
    for (int i = 2; i < 6; i++) {
        if (!g_ascii_isxdigit(text[i]))
            return -1;
        unit = unit * 16 + g_ascii_xdigit_value(text[i]);
    }
    return unit;
}

/* JavaScript writes NULs from a command's output, and halves of a pair that it has cut, as
 * escapes. jansson would refuse the whole line for one, so they become U+FFFD. */
static void mend_escapes(char *text, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if (text[i] != '\\')
            continue;
        int unit = escaped_unit(text + i, size - i);
        bool is_high = unit >= 0 && (unit & 0xfc00) == 0xd800;
        if (is_high && (escaped_unit(text + i + 6, size - i - 6) & ~0x3ff) == 0xdc00)
            i += 6;
        else if (unit == 0 || (unit & ~0x7ff) == 0xd800)
            memcpy(text + i + 2, (const char[]){'f', 'f', 'f', 'd'}, 4);
        i++;
    }
}

/* A model can write any number among a tool's arguments. To drop the line for that would leave its
 * request unanswered. */
json_t *lines_parse(char *line, size_t size)
{
    mend_escapes(line, size);
    json_error_t error;
    json_t *value = json_loadb(line, size, 0, &error);
    return value || json_error_code(&error) != json_error_numeric_overflow
               ? value
               : json_loadb(line, size, JSON_DECODE_INT_AS_REAL, NULL);
}

json_t *lines_next(Lines *lines)
{
    GString *pending = lines->pending;
    for (char *end;
         (end = memchr(pending->str + lines->scanned, '\n', pending->len - lines->scanned));) {
        char *line = pending->str + lines->start;
        size_t size = (size_t)(end - line);
        bool skipped =
            lines->skipping || size > AGENT_LINE_MAX || json_is_bulky(line, size, JSON_VALUES_MAX);
        lines->scanned = lines->start += size + 1;
        lines->skipping = false;
        g_autoptr(json_t) value = skipped ? NULL : lines_parse(line, size);
        if (json_is_object(value))
            return g_steal_pointer(&value);
    }
    lines->skipping |= pending->len - lines->start > AGENT_LINE_MAX;
    g_string_erase(pending, 0, (gssize)(lines->skipping ? pending->len : lines->start));
    lines->start = 0;
    lines->scanned = pending->len;
    return NULL;
}

#include "harness/builtin/text.h"

#include <string.h>

#define GAP "\n[... left out ...]\n"

static bool is_inside_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

char *text_abridge(const char *text, size_t limit)
{
    size_t size = strlen(text);
    limit = MAX(limit, ABRIDGED_LEAST);
    if (size <= limit)
        return g_strdup(text);
    size_t head = (limit - strlen(GAP)) / 2, tail = size - head;
    while (head && is_inside_character(text[head]))
        head--;
    while (is_inside_character(text[tail]))
        tail++;
    return g_strdup_printf("%.*s" GAP "%s", (int)head, text, text + tail);
}

static void show_line(GString *shown, guint64 number, const char *line, size_t size)
{
    size -= size && line[size - 1] == '\r';
    g_autofree char *valid = g_utf8_make_valid(line, (gssize)MIN(size, LINE_SHOWN_MAX));
    g_string_append_printf(shown, "%" G_GUINT64_FORMAT "\t%s%s\n", number, valid,
                           size > LINE_SHOWN_MAX ? " [the line goes on]" : "");
}

char *text_show(const GString *file, guint64 first, guint64 count, size_t room, GError **error)
{
    if (memchr(file->str, '\0', file->len)) {
        fail(error, ERROR_INVALID, "it is binary, or UTF-16. Use Bash to look at it");
        return NULL;
    }
    GString *shown = g_string_new(NULL);
    guint64 lines = 0, last = 0;
    for (const char *line = file->str; *line;) {
        size_t size = strcspn(line, "\n");
        if (++lines >= first && lines - first < count && shown->len < room)
            show_line(shown, last = lines, line, size);
        line += size + (line[size] == '\n');
    }
    if (!last)
        g_string_printf(shown, "[The file has %" G_GUINT64_FORMAT " lines.]", lines);
    else if (last < lines)
        g_string_append_printf(shown,
                               "[The file has %" G_GUINT64_FORMAT
                               " lines. Go on with offset %" G_GUINT64_FORMAT ".]",
                               lines, last + 1);
    if (!g_utf8_validate_len(file->str, file->len, NULL))
        g_string_append(shown, "\n[It is not UTF-8. Edit cannot match what is shown as \uFFFD.]");
    return g_string_free(shown, FALSE);
}

static size_t count_in(const GString *file, const char *part)
{
    size_t count = 0, size = strlen(part);
    const char *end = file->str + file->len;
    for (const char *at = file->str; (at = memmem(at, (size_t)(end - at), part, size)); at += size)
        count++;
    return count;
}

static GString *with_endings(const char *text, bool is_crlf)
{
    GString *converted = g_string_sized_new(strlen(text));
    for (const char *c = text; *c; c++) {
        if (is_crlf && *c == '\n' && (c == text || c[-1] != '\r'))
            g_string_append_c(converted, '\r');
        g_string_append_c(converted, *c);
    }
    return converted;
}

static bool is_all_crlf(const GString *file)
{
    size_t count = count_in(file, "\r\n");
    return count && count == count_in(file, "\n");
}

GString *text_with_endings_of(const GString *file, const char *text)
{
    return with_endings(text, is_all_crlf(file));
}

static GString *substitute(const GString *file, const GString *from, const GString *to)
{
    GString *result = g_string_sized_new(file->len);
    const char *at = file->str, *end = at + file->len;
    for (const char *found; (found = memmem(at, (size_t)(end - at), from->str, from->len));) {
        g_string_append_len(result, at, found - at);
        g_string_append_len(result, to->str, (gssize)to->len);
        at = found + from->len;
    }
    return g_string_append_len(result, at, end - at);
}

GString *text_replace(const GString *file, const char *old, const char *new, bool is_for_all,
                      size_t size_max, GError **error)
{
    if (!*old || g_str_equal(old, new)) {
        fail(error, ERROR_INVALID, "old_string must not be empty, nor the same as new_string");
        return NULL;
    }
    /* The model is shown no CR. In a file that mixes endings, the place itself decides. */
    bool is_crlf = is_all_crlf(file) || !count_in(file, old);
    g_autoptr(GString) from = with_endings(old, is_crlf);
    g_autoptr(GString) to = with_endings(new, is_crlf);
    size_t count = count_in(file, from->str);
    if (!count)
        fail(error, ERROR_NOT_FOUND,
             "old_string is not in the file. Read it, and copy the text exactly, with its white "
             "space and without the line numbers");
    else if (count > 1 && !is_for_all)
        fail(error, ERROR_CONFLICT,
             "old_string is in the file %zu times. Add lines around it, or set replace_all", count);
    else if (file->len - count * from->len + count * to->len > size_max)
        fail(error, ERROR_INVALID, "the file would be larger than %zu MiB", size_max >> 20);
    else
        return substitute(file, from, to);
    return NULL;
}

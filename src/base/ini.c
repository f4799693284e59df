#include "base/ini.h"

#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static bool fail_shape(GError **error)
{
    return fail(error, ERROR_FAILED, "expected a [section], or \"name = value\" below one");
}

static bool has_shape(const char *shape, const char *text)
{
    return g_regex_match_simple(shape, text, G_REGEX_RAW, 0);
}

/* Cuts `text` up in place. `line` keeps its section from one call to the next. */
static bool split_line(char *text, IniLine *line)
{
    if (has_shape("^\\[[^][\\x00-\\x1f\\x7f]+\\][ \\t]*($|[#;])", text)) {
        char *end = strchr(text, ']');
        *end = '\0';
        *line = (IniLine){line->number, text + 1, NULL, g_strchug(end + 1)};
        return true;
    }
    /* A model's name may end in brackets. */
    if (!line->section || !has_shape("^[^][=]++((?<! )\\[[\\w.@-]*\\])?\\s*=", text))
        return false;
    char *equals = strchr(text, '=');
    *equals = '\0';
    line->key = g_strchomp(text);
    line->value = g_strchug(equals + 1);
    return true;
}

bool ini_read(const char *text, size_t size, IniVisitor visit, void *data, GError **error)
{
    if (size == 0)
        return true;
    if (size > INI_SIZE_MAX || memchr(text, '\0', size))
        return fail(error, ERROR_FAILED, "not UTF-8 text of at most 64 KiB. Save it as UTF-8");
    g_autofree char *whole = g_strndup(text, size);
    size_t skip = g_str_has_prefix(whole, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    g_auto(GStrv) lines = g_regex_split_simple("\r\n?|\n", whole + skip, G_REGEX_RAW, 0);

    IniLine line = {0};
    for (char **each = lines; *each; each++) {
        line.number++;
        g_strstrip(*each);
        if (!**each || **each == '#' || **each == ';')
            continue;
        if (!(split_line(*each, &line) ? visit(data, &line, error) : fail_shape(error)))
            return fail_prefix(error, "line %d", line.number);
    }
    return true;
}

bool ini_read_file(const char *path, IniVisitor visit, void *data, GError **error)
{
    g_autoptr(GError) unread = NULL;
    g_autofree char *text = NULL;
    gsize size = 0;
    if (!g_file_get_contents(path, &text, &size, &unread) &&
        !g_error_matches(unread, G_FILE_ERROR, G_FILE_ERROR_NOENT))
        return fail_with(error, &unread);
    return ini_read(text, size, visit, data, error) || fail_prefix(error, "%s", path);
}

char *ini_plain_value(const char *value)
{
    /* A run of spaces is tried only at its start. Trying it at each space would pass the limit on
     * a match's steps, and there would be no result. */
    g_autoptr(GRegex) form =
        g_regex_new("^\\s*+([\"']?)(.*?)\\1((?<!\\s)\\s++([#;].*)?)?\\z", G_REGEX_DOTALL, 0, NULL);
    g_autofree char *valid = g_utf8_make_valid(value, -1);
    return g_regex_replace(form, valid, -1, 0, "\\2", 0, NULL);
}

#include "base/ini.h"

#include "base/text.h"

#include <pthread.h>
#include <string.h>

static bool fail_shape(GError **error)
{
    return fail(error, ERROR_FAILED, "expected a [section], or \"name = value\" below one");
}

typedef enum { SECTION, ASSIGNMENT, VALUE, SHAPES } Shape;

static GRegex *shapes[SHAPES];

static void compile_shapes(void)
{
    shapes[SECTION] =
        g_regex_new("^\\[[^][\\x00-\\x1f\\x7f]+\\][ \\t]*($|[#;])", G_REGEX_RAW, 0, NULL);
    /* A model's name may end in brackets. */
    shapes[ASSIGNMENT] =
        g_regex_new("^[^][=]++((?<! )\\[[\\w.@-]*\\])?\\s*=", G_REGEX_RAW, 0, NULL);
    /* A run of spaces is tried only at its start. Trying it at each space would pass the limit on
     * a match's steps, and there would be no result. */
    shapes[VALUE] =
        g_regex_new("^\\s*+([\"']?)(.*?)\\1((?<!\\s)\\s++([#;].*)?)?\\z", G_REGEX_DOTALL, 0, NULL);
}

/* Compiled once, because every call reads the settings. */
static const GRegex *regex_of(Shape shape)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, compile_shapes);
    return shapes[shape];
}

/* Cuts `text` up in place. `line` keeps its section from one call to the next. */
static bool split_line(char *text, IniLine *line)
{
    if (g_regex_match(regex_of(SECTION), text, 0, NULL)) {
        char *end = strchr(text, ']');
        *end = '\0';
        *line = (IniLine){line->number, text + 1, NULL, g_strchug(end + 1)};
        return true;
    }
    if (!line->section || !g_regex_match(regex_of(ASSIGNMENT), text, 0, NULL))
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
    size_t skip = text_mark_size(whole);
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
    g_autofree char *valid = g_utf8_make_valid(value, -1);
    return g_regex_replace(regex_of(VALUE), valid, -1, 0, "\\2", 0, NULL);
}

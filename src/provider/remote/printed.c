#include "provider/remote/printed.h"

#include "base/text.h"

#define WORDS_MAX 600
#define LINES_MAX 3

char *last_words(const char *printed)
{
    g_auto(GStrv) lines = printed_lines(printed);
    guint count = g_strv_length(lines);
    g_autofree char *joined = g_strjoinv(" ", lines + count - MIN(count, LINES_MAX));
    g_autoptr(GRegex) unfit = g_regex_new("\\p{C}|\\.+$", 0, 0, NULL);
    g_autofree char *cut = g_utf8_substring(joined, 0, MIN(g_utf8_strlen(joined, -1), WORDS_MAX));
    return g_regex_replace_literal(unfit, cut, -1, 0, "", 0, NULL);
}

char **printed_lines(const char *printed)
{
    size_t skip = text_mark_size(printed);
    g_autofree char *valid = g_utf8_make_valid(printed + skip, -1);
    g_auto(GStrv) all = g_strsplit_set(valid, "\r\n", -1);
    g_autoptr(GStrvBuilder) lines = g_strv_builder_new();
    for (char **line = all; *line; line++)
        if (*g_strstrip(*line))
            g_strv_builder_add(lines, *line);
    return g_strv_builder_end(lines);
}

bool is_machine_name(const char *text)
{
    return g_regex_match_simple("^paddock-[0-9a-f]{20}\\z", text, G_REGEX_RAW, 0);
}

json_t *machines_named(char **lines)
{
    json_t *machines = json_object();
    for (; *lines; lines++)
        if (is_machine_name(*lines))
            json_object_set_new(machines, *lines, json_string(*lines));
    return machines;
}

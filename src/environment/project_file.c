#include "environment/project_file.h"

#include <string.h>

#include "base/ini.h"
#include "environment/members.h"

typedef struct {
    json_t *given;
    GArray *service_lines; /* Of int: where each service's section opens. */
    json_t *service;       /* The one being read, within `given`. NULL in [environment]. */
} Reader;

static bool has_shape(const char *shape, const char *text)
{
    return g_regex_match_simple(shape, text, G_REGEX_RAW, 0);
}

/* Where the shell would start a comment, or else the end. */
static size_t find_comment(const char *text)
{
    char quote = '\0';
    bool starts_word = true;
    size_t at = 0;
    for (; text[at] && !(text[at] == '#' && starts_word); at++) {
        starts_word = !quote && g_ascii_isspace(text[at]);
        if (text[at] == '\\' && quote != '\'' && text[at + 1])
            at++;
        else if (text[at] == quote)
            quote = '\0';
        else if (!quote && (text[at] == '"' || text[at] == '\''))
            quote = text[at];
    }
    return at;
}

static char *without_quotes(const char *text)
{
    return has_shape("^(\"[^\"]*\"|'[^']*')$", text) ? g_strndup(text + 1, strlen(text) - 2)
                                                     : g_strdup(text);
}

/* A semicolon is part of a command, so only # starts a comment. */
static char *command_value(const char *value)
{
    size_t end = find_comment(value);
    g_autofree char *command = g_strchomp(g_strndup(value, end));
    /* Quotes nest in a substitution. If this one may still be open, the shell decides. */
    if (has_shape("\\$[({]|`", command) && strpbrk(value + end, ")}`"))
        return g_strdup(value);
    return without_quotes(command);
}

static char *variable_value(const char *value)
{
    g_autofree char *whole = *value == '"' || *value == '\'' ? ini_plain_value(value) : NULL;
    g_auto(GStrv) sides = g_strsplit(whole ? whole : value, "=", 2);
    if (!sides[0] || !sides[1])
        return g_strdup(value);
    g_autofree char *plain = whole ? g_strdup(sides[1]) : ini_plain_value(sides[1]);
    return g_strconcat(g_strchomp(sides[0]), "=", plain, NULL);
}

static const struct {
    const char *key, *member;
    char *(*clean)(const char *value);
    bool is_split; /* At commas and spaces. */
} lists[] = {
    {"setup", "setup", command_value},         {"check", "checks", command_value},
    {"input", "inputs", ini_plain_value},      {"host", "hosts", ini_plain_value, true},
    {"variable", "variables", variable_value},
};

static bool add_to_list(Reader *reader, size_t row, const char *value, GError **error)
{
    g_autofree char *clean = lists[row].clean(value);
    g_auto(GStrv) items = g_strsplit_set(clean, lists[row].is_split ? ", \t" : "", -1);
    g_autoptr(json_t) typed = json_array();
    for (char **item = items; *item; item++)
        if (**item)
            json_array_append_new(typed, json_string(*item));
    const char *folder = json_get_string(reader->given, "folder");
    g_autoptr(json_t) added = member_list(lists[row].member, typed, folder, error);
    if (!added)
        return false;

    /* The whole list is checked again only if it has grown, which it cannot do often. */
    json_t *list = json_object_get(reader->given, lists[row].member);
    size_t before = json_array_size(list);
    for (size_t i = 0; i < json_array_size(added); i++)
        if (lists[row].clean == command_value ||
            !json_list_has(list, json_string_value(json_array_get(added, i))))
            json_array_append(list, json_array_get(added, i));
    if (json_array_size(list) == before)
        return true;
    json_t *normal = member_list(lists[row].member, list, folder, error);
    return normal && json_object_set_new(reader->given, lists[row].member, normal) == 0;
}

static bool read_timeout(Reader *reader, const char *value, GError **error)
{
    g_autofree char *plain = ini_plain_value(value);
    guint64 seconds = 0;
    if (!*plain)
        return true;
    if (json_object_get(reader->given, "timeout"))
        return fail(error, ERROR_INVALID, "timeout is given twice");
    g_ascii_string_to_unsigned(plain, 10, 1, TIMEOUT_MAX, &seconds, NULL);
    g_autoptr(json_t) number = json_integer((json_int_t)seconds);
    json_t *timeout = member_timeout(number, error);
    return timeout && json_object_set_new(reader->given, "timeout", timeout) == 0;
}

static bool read_environment_key(Reader *reader, const char *key, const char *value, GError **error)
{
    if (g_str_equal(key, "timeout"))
        return read_timeout(reader, value, error);
    for (size_t row = 0; row < G_N_ELEMENTS(lists); row++)
        if (g_str_equal(key, lists[row].key) || g_str_equal(key, lists[row].member))
            return add_to_list(reader, row, value, error);
    return fail(error, ERROR_INVALID,
                "[environment] takes only setup, input, check, timeout, host and variable");
}

static bool read_service_key(Reader *reader, const char *key, const char *value, GError **error)
{
    if (!g_str_equal(key, "command") && !g_str_equal(key, "ready"))
        return fail(error, ERROR_INVALID, "a service takes only command and ready");
    if (json_object_get(reader->service, key))
        return fail(error, ERROR_INVALID, "%s is given twice. Join the two with &&", key);
    g_autofree char *clean = command_value(value);
    g_autoptr(json_t) typed = json_string(clean);
    g_autofree char *command = member_command(typed, key, error);
    return command && json_object_set_new(reader->service, key, json_string(command)) == 0;
}

static bool read_section(Reader *reader, const IniLine *line, GError **error)
{
    g_autofree char *title = g_strstrip(g_ascii_strdown(line->section, -1));
    reader->service = NULL;
    if (g_str_equal(title, "environment"))
        return true;
    if (!has_shape("^service\\s", title))
        return fail(error, ERROR_INVALID, "the sections are [environment] and [service NAME]");
    g_autofree char *plain = ini_plain_value(title + strlen("service"));
    g_autoptr(json_t) typed = json_string(plain);
    g_autofree char *name = member_service_name(typed, error);
    if (!name)
        return false;
    reader->service = json_pack("{ss}", "name", name);
    json_array_append_new(json_object_get(reader->given, "services"), reader->service);
    g_array_append_val(reader->service_lines, line->number);
    return true;
}

static bool read_line(void *data, const IniLine *line, GError **error)
{
    Reader *reader = data;
    if (!line->key)
        return read_section(reader, line, error);
    if (!g_utf8_validate(line->value, -1, NULL))
        return fail(error, ERROR_INVALID, "this is not UTF-8. Save the file as UTF-8");
    if (has_shape("(^|\\s)\\\\$", line->value))
        return fail(error, ERROR_INVALID,
                    "a value cannot go on in the next line. Join them, or repeat the key");
    g_autofree char *key = g_ascii_strdown(line->key, -1);
    /* No value starts with a comment sign. */
    const char *value = *line->value == '#' || *line->value == ';' ? "" : line->value;
    return reader->service ? read_service_key(reader, key, value, error)
                           : read_environment_key(reader, key, value, error);
}

/* What a service lacks shows only at the end, and is blamed on the line that opens it. */
static bool check_services(const Reader *reader, GError **error)
{
    const json_t *services = json_object_get(reader->given, "services");
    g_autoptr(json_t) so_far = json_array();
    for (size_t i = 0; i < json_array_size(services); i++) {
        json_array_append(so_far, json_array_get(services, i));
        g_autoptr(json_t) normal = member_services(so_far, error);
        if (!normal)
            return fail_prefix(error, "line %d", g_array_index(reader->service_lines, int, i));
    }
    return true;
}

json_t *project_file_read(const GString *text, const char *folder, GError **error)
{
    g_autoptr(json_t) given = json_pack("{sos[]}", "folder", json_text(folder), "services");
    for (const char *const *name = member_lists; *name; name++)
        json_object_set_new(given, *name, json_array());
    g_autoptr(GArray) service_lines = g_array_new(FALSE, FALSE, sizeof(int));
    Reader reader = {given, service_lines};
    g_autoptr(GError) mistake = NULL;
    if (ini_read(text->str, text->len, read_line, &reader, &mistake) &&
        check_services(&reader, &mistake))
        return g_steal_pointer(&given);
    fail(error, ERROR_INVALID, "%s", mistake->message);
    return NULL;
}

#include "provider/ec2/profiles.h"

#include "base/ini.h"
#include "base/variables.h"

#define PART_SIZE (16 << 10)

typedef struct {
    json_t *profiles;
    bool is_config;
    char **lines;
    json_t *profile; /* NULL in a section of another kind. */
    /* A key with no value heads a group, such as s3, of all that is indented further than it. */
    size_t group_indent;
} Reading;

static char *profile_name(const char *section, bool is_config)
{
    g_autofree char *whole = g_strstrip(g_utf8_make_valid(section, -1));
    if (!is_config || g_str_equal(whole, "default"))
        return g_steal_pointer(&whole);
    return g_regex_match_simple("^profile\\s", whole, 0, 0)
               ? ini_plain_value(whole + strlen("profile"))
               : NULL;
}

static void open_section(Reading *reading, const char *section)
{
    g_autofree char *name = profile_name(section, reading->is_config);
    if (name && !json_object_get(reading->profiles, name))
        json_object_set_new(reading->profiles, name, json_object());
    reading->profile = name ? json_object_get(reading->profiles, name) : NULL;
    reading->group_indent = G_MAXSIZE;
}

static bool visit(void *data, const IniLine *line, GError **error)
{
    Reading *reading = data;
    size_t indent = strspn(reading->lines[line->number - 1], " \t");
    if (!line->key)
        open_section(reading, line->section);
    if (!line->key || !reading->profile || indent > reading->group_indent)
        return true;
    reading->group_indent = *line->value ? G_MAXSIZE : indent;
    g_autofree char *key = g_ascii_strdown(line->key, -1);
    /* A command's quotes are its own. */
    g_autofree char *value = g_str_equal(key, "credential_process") ? g_strdup(line->value)
                                                                    : ini_plain_value(line->value);
    if (*value)
        json_object_set_new(reading->profile, key, json_text(value));
    return true;
}

/* A company's hundreds of profiles are more than ini_read() takes at once. A part has whole
 * sections, and blank lines in the place of those before it, so that each line keeps its number. */
static GString *next_part(char **lines, size_t *next)
{
    g_autofree char *blank = g_strnfill(*next, '\n');
    GString *part = g_string_new(blank);
    for (size_t full = part->len + PART_SIZE;
         lines[*next] && (part->len < full || *lines[*next] != '['); ++*next)
        g_string_append_printf(part, "%s\n", lines[*next]);
    return part;
}

bool profiles_parse(json_t *profiles, const char *text, size_t size, bool is_config, GError **error)
{
    g_autofree char *whole = g_strndup(text, size);
    g_auto(GStrv) lines = g_regex_split_simple("\r\n?|\n", whole, G_REGEX_RAW, 0);
    Reading reading = {profiles, is_config, lines};
    if (size <= INI_SIZE_MAX || strlen(whole) < size)
        return ini_read(text, size, visit, &reading, error);
    for (size_t next = 0; lines[next];) {
        g_autoptr(GString) part = next_part(lines, &next);
        if (!ini_read(part->str, part->len, visit, &reading, error))
            return false;
    }
    return true;
}

/* With the home folder in place of a leading tilde. NULL if there is none. */
static char *path_from_home(const char *path, const char *const *variables)
{
    const char *home = variable_real_home(variables);
    if (!g_str_has_prefix(path, "~/"))
        return g_strdup(path);
    return home ? g_build_filename(home, path + 2, NULL) : NULL;
}

static bool load(json_t *profiles, const char *path, bool is_config, GError **error)
{
    g_autofree char *text = NULL;
    gsize size;
    if (!path || !g_file_test(path, G_FILE_TEST_EXISTS))
        return true;
    return g_file_get_contents(path, &text, &size, error) &&
           (profiles_parse(profiles, text, size, is_config, error) ||
            fail_prefix(error, "%s", path));
}

json_t *profiles_load(const char *const *variables, GError **error)
{
    static const char *const files[][2] = {
        {"AWS_CONFIG_FILE", "~/.aws/config"},
        {"AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials"},
    };
    g_autoptr(json_t) profiles = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        const char *chosen = variable_get(variables, files[i][0]);
        g_autofree char *path = path_from_home(chosen ? chosen : files[i][1], variables);
        if (!load(profiles, path, i == 0, error))
            return NULL;
    }
    return g_steal_pointer(&profiles);
}

const char *profile_chosen(const char *const *variables)
{
    return variable_first(variables, STRV("AWS_PROFILE", "AWS_DEFAULT_PROFILE"));
}

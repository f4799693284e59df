/* INI, and the YAML and XML that providers read. */
#include "fuzz.h"

#include "base/ini.h"
#include "base/ini_edit.h"
#include "base/settings.h"
#include "provider/ec2/xml.h"
#include "provider/kubernetes/yaml_json.h"

typedef struct {
    const char *section, *key;
    GString *its_values, *all_others;
} Sorting;

static bool sort_line(void *data, const IniLine *line, GError **error)
{
    Sorting *sorting = data;
    g_assert_true(*line->section && !strpbrk(line->value, "\r\n"));
    if (!line->key)
        return true;
    g_autofree char *plain = must(ini_plain_value(line->value));
    assert_utf8(plain);
    if (ini_same_section(line->section, sorting->section) &&
        !g_ascii_strcasecmp(line->key, sorting->key))
        g_string_append(sorting->its_values, plain);
    else
        g_string_append_printf(sorting->all_others, "[%s]%s=%s\n", line->section, line->key, plain);
    return true;
}

/* A section, a key and a value, each on a line, and then the file. An edit changes nothing else. */
static void try_ini(Reader input)
{
    g_autofree char *section = take_line(&input), *key = take_line(&input);
    g_autofree char *value = take_line(&input);
    const char *text = (const char *)input.at;
    g_autoptr(GString) old = g_string_new(NULL), new = g_string_new(NULL);
    g_autoptr(GString) before = g_string_new(NULL), after = g_string_new(NULL);
    g_autoptr(GError) error = NULL;
    if (!explained(
            ini_read(text, input.left, sort_line, &(Sorting){section, key, old, before}, &error),
            &error))
        return;
    g_autofree char *edited =
        ini_edit(text, input.left, section, key, STRV(*value ? value : NULL), &error);
    if (!explained(edited, &error))
        return;
    g_assert_true(
        ini_read(edited, strlen(edited), sort_line, &(Sorting){section, key, new, after}, NULL));
    g_assert_cmpstr(new->str, ==, value);
    g_assert_cmpstr(after->str, ==, before->str);
}

static void try_settings(Reader input)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Settings) settings = settings_parse((const char *)input.at, input.left, &error);
    explained(settings, &error);
}

static void try_yaml(Reader input)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) value = yaml_to_json((const char *)input.at, input.left, &error);
    if (explained(value, &error))
        assert_sendable(value);
}

static void try_xml(Reader input)
{
    g_autoptr(json_t) value = xml_to_json((const char *)input.at, input.left);
    if (value)
        assert_sendable(value);
}

const Target documents_target = {
    "documents",
    1024,
    "base/ini.c base/ini_edit.c base/settings.c provider/ec2/xml.c provider/kubernetes/yaml_json.c",
    {{"ini", try_ini}, {"settings", try_settings}, {"yaml", try_yaml}, {"xml", try_xml}},
};

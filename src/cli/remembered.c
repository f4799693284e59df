#include "cli/remembered.h"

#include <string.h>

#include "base/files.h"
#include "base/ini.h"
#include "base/ini_edit.h"
#include "base/settings.h"
#include "base/string_sets.h"
#include "cli/options.h"

#define PROJECT_PREFIX PROJECT_SECTION " "

/* These say which workspace or project is meant, or belong to one command. */
static const char *const fleeting[] = {
    "workspace", "session", "new-session", "name", "repo", "empty",
    "attach",    "json",    "no-config",   "help", NULL,
};

static const Option *option_of(const Command *command, const char *name)
{
    g_autoptr(GPtrArray) options = command_options(command);
    for (guint i = 0; i < options->len; i++) {
        const Option *option = options->pdata[i];
        if (g_ascii_strcasecmp(option->name, name) == 0)
            return option;
    }
    return NULL;
}

const Option *remembered_option(const char *name)
{
    const Option *option = option_of(command_find("agent"), name);
    return option && !g_strv_contains(fleeting, option->name) ? option : NULL;
}

char *remembered_project_section(GError **error)
{
    g_autofree char *here = path_real("."), *top = g_strdup(here);
    if (!here) {
        fail_errno(error, "cannot find the current folder");
        return NULL;
    }
    for (; *top; *strrchr(top, '/') = '\0') {
        g_autofree char *git = g_build_filename(top, ".git", NULL);
        if (g_file_test(git, G_FILE_TEST_EXISTS))
            break;
    }
    g_autofree char *escaped = g_uri_escape_string(*top ? top : here, "/ @+,()", TRUE);
    return g_strconcat(PROJECT_PREFIX, escaped, NULL);
}

typedef struct {
    const char *folder;
    GTree *levels; /* By nearness, each {NAME: [VALUE, ...]}. */
} Reading;

/* 0 for the user's section, a project's length if `folder` is in it, and otherwise -1. */
static int nearness(const char *section, const char *folder)
{
    if (ini_same_section(section, OPTIONS_SECTION))
        return 0;
    if (!folder || g_ascii_strncasecmp(section, PROJECT_PREFIX, strlen(PROJECT_PREFIX)) != 0)
        return -1;
    g_autofree char *written = g_uri_unescape_string(section + strlen(PROJECT_PREFIX), NULL);
    g_autofree char *top = written && *written == '/' ? path_real(written) : NULL;
    size_t length = top ? strlen(top) : 0;
    return top && strncmp(folder, top, length) == 0 && strchr("/", folder[length]) ? (int)length
                                                                                   : -1;
}

static void add_value(json_t *options, const Option *option, json_t *value)
{
    if (!option_repeats(option) || !json_object_get(options, option->name))
        json_object_set_new(options, option->name, json_array());
    json_array_append(json_object_get(options, option->name), value);
}

static bool read_line(void *data, const IniLine *line, GError **error)
{
    Reading *reading = data;
    int level = line->key ? nearness(line->section, reading->folder) : -1;
    if (level < 0)
        return true;
    const Option *option = remembered_option(line->key);
    if (!option)
        return fail(error, ERROR_FAILED, "--%s is no option that can be remembered", line->key);
    g_autofree char *text = ini_plain_value(line->value);
    if (option->type == OPTION_FLAG && !g_strv_contains(STRV("yes", "no", ""), text))
        return fail(error, ERROR_FAILED, "%s must be yes or no, not \"%s\"", option->name, text);
    if (!g_tree_lookup(reading->levels, GINT_TO_POINTER(level)))
        g_tree_insert(reading->levels, GINT_TO_POINTER(level), json_object());
    g_autoptr(json_t) value = json_string(text);
    if (*text)
        add_value(g_tree_lookup(reading->levels, GINT_TO_POINTER(level)), option, value);
    return true;
}

static const char *first_of(const json_t *options, const char *name)
{
    return json_string_value(json_array_get(json_object_get(options, name), 0));
}

/* A model that was remembered with one agent is not for another. */
static void make_way_for_harness(json_t *options, const char *harness)
{
    const char *before = first_of(options, "harness");
    if (harness && before && !g_str_equal(harness, before))
        json_object_del(options, "model");
}

static gboolean add_level(void *nearness, void *level, void *options)
{
    make_way_for_harness(options, first_of(level, "harness"));
    const char *name;
    json_t *values;
    json_object_foreach (level, name, values)
        for (size_t i = 0; i < json_array_size(values); i++)
            add_value(options, remembered_option(name), json_array_get(values, i));
    return FALSE;
}

static int compare_levels(const void *one, const void *other, void *data)
{
    return GPOINTER_TO_INT(one) - GPOINTER_TO_INT(other);
}

json_t *remembered_load(const char *settings_file, const char *folder, GError **error)
{
    g_autoptr(GTree) levels =
        g_tree_new_full(compare_levels, NULL, NULL, (GDestroyNotify)json_decref);
    if (!ini_read_file(settings_file, read_line, &(Reading){folder, levels}, error))
        return NULL;
    json_t *options = json_object();
    g_tree_foreach(levels, add_level, options);
    return options;
}

static char *project_folder(const json_t *params)
{
    g_autofree char *repo = json_to_bytes(json_object_get(params, "repo"));
    return json_get_flag(params, "empty") ? NULL : path_real(repo ? repo : ".");
}

static bool apply_option(Invocation *invocation, const Option *option, const json_t *values,
                         GString *used, GError **error)
{
    g_autofree char *param = option_param(option);
    g_autoptr(json_t) typed = json_incref(json_object_get(invocation->params, param));
    if (typed && !option_repeats(option))
        return true;
    json_object_del(invocation->params, param);
    for (size_t i = 0; i < json_array_size(values); i++) {
        const char *value = json_string_value(json_array_get(values, i));
        if (option->type == OPTION_FLAG && g_str_equal(value, "no"))
            return true;
        if (!option_set(invocation, option, value, error))
            return fail_prefix(error, "%s", invocation->client->settings_file);
    }
    /* What was typed comes last, and so has the last word. */
    json_array_extend(json_object_get(invocation->params, param), typed);
    g_string_append_printf(used, "%s--%s", used->len ? ", " : "", option->name);
    return true;
}

bool remembered_apply(Invocation *invocation, GString *used, GError **error)
{
    json_t *params = invocation->params;
    if (!option_of(invocation->command, "no-config") || json_object_del(params, "no_config") == 0)
        return true;
    g_autofree char *folder = project_folder(params);
    g_autoptr(json_t) options = remembered_load(invocation->client->settings_file, folder, error);
    make_way_for_harness(options, json_get_string(params, "harness"));
    const char *name;
    json_t *values;
    json_object_foreach (options, name, values) {
        const Option *option = option_of(invocation->command, name);
        /* A workspace keeps what it was made with. */
        bool holds = !json_object_get(params, "workspace") || g_str_equal(name, "ask");
        if (option && holds && !apply_option(invocation, option, values, used, error))
            return false;
    }
    return options != NULL;
}

/* paddock config: reads and edits config.ini. It needs no engine. */
#include <string.h>

#include "base/files.h"
#include "base/ini.h"
#include "base/ini_edit.h"
#include "base/settings.h"
#include "base/string_sets.h"
#include "cli/options.h"
#include "cli/remembered.h"
#include "cli/terminal.h"

/* Where a KEY is written: SECTION.NAME is a setting, and any other an option. */
typedef struct {
    char *section;
    const char *name;
    const Option *option;
} Key;

static void key_clear(Key *key)
{
    g_free(key->section);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Key, key_clear)

static char *section_of_options(const Invocation *invocation, GError **error)
{
    return json_get_flag(invocation->params, "project") ? remembered_project_section(error)
                                                        : g_strdup(OPTIONS_SECTION);
}

static bool find_key(const Invocation *invocation, const char *word, Key *key, GError **error)
{
    const char *dot = strchr(word, '.');
    if (dot && json_get_flag(invocation->params, "project"))
        return fail(error, ERROR_INVALID,
                    "%s is a setting, which holds for every project. --project takes an option",
                    word);
    if (dot) {
        *key = (Key){g_strndup(word, (gsize)(dot - word)), dot + 1};
        return settings_check(key->section, key->name, NULL, error);
    }
    key->option = remembered_option(word + strspn(word, "-"));
    if (!key->option)
        return fail(error, ERROR_INVALID,
                    "\"%s\" cannot be remembered. Name an option that every new workspace could "
                    "have, as in memory, or a setting, as in sandbox.idle",
                    word);
    key->name = key->option->name;
    key->section = section_of_options(invocation, error);
    return key->section != NULL;
}

typedef struct {
    const char *section; /* If not NULL, this one alone. */
    json_t *found;       /* {KEY: [VALUE, ...]} */
} Listing;

static bool list_line(void *data, const IniLine *line, GError **error)
{
    const Listing *listing = data;
    if (!line->key || (listing->section ? !ini_same_section(line->section, listing->section)
                                        : settings_is_of_options(line->section)))
        return true;
    bool is_option = settings_is_of_options(line->section);
    g_autofree char *whole = g_strconcat(line->section, ".", line->key, NULL);
    g_autofree char *key = g_ascii_strdown(is_option ? line->key : whole, -1);
    g_autofree char *value = ini_plain_value(line->value);
    const Option *option = is_option ? remembered_option(key) : NULL;
    if (!option || !option_repeats(option) || !json_object_get(listing->found, key))
        json_object_set_new(listing->found, key, json_array());
    if (*value)
        json_array_append_new(json_object_get(listing->found, key), json_string(value));
    return true;
}

/* With --project, that project's own options. Otherwise all that holds in this folder. */
static json_t *list_all(const Invocation *invocation, GError **error)
{
    const char *file = invocation->client->settings_file;
    bool is_project = json_get_flag(invocation->params, "project");
    g_autofree char *here = path_real(".");
    g_autofree char *section = is_project ? remembered_project_section(error) : NULL;
    g_autoptr(json_t) found = !is_project ? remembered_load(file, here, error)
                              : section   ? json_object()
                                          : NULL;
    return found && ini_read_file(file, list_line, &(Listing){section, found}, error)
               ? g_steal_pointer(&found)
               : NULL;
}

/* A list may be pasted into a report, so a secret is printed only when it is asked for by name. */
static char *hide_secret(const char *key, const char *value)
{
    if (g_str_has_suffix(key, ".api_key"))
        return g_strdup("...");
    const char *equals = g_str_equal(key, "env") ? strchr(value, '=') : NULL;
    if (equals)
        return g_strdup_printf("%.*s=...", (int)(equals - value), value);
    g_autoptr(GRegex) password = g_regex_new("://[^/\\s]*@", 0, 0, NULL);
    return g_regex_replace_literal(password, value, -1, 0, "://...@", 0, NULL);
}

static bool print_all(const Invocation *invocation, GError **error)
{
    g_autoptr(json_t) found = list_all(invocation, error);
    const char *key;
    json_t *values;
    json_object_foreach (found, key, values) {
        for (size_t i = 0; i < json_array_size(values); i++) {
            g_autofree char *shown = hide_secret(key, json_string_value(json_array_get(values, i)));
            json_array_set_new(values, i, json_string(shown));
            if (!invocation->wants_json)
                print_line(stdout, PLAIN, "%s = %s", key, shown);
        }
    }
    if (found && invocation->wants_json)
        print_json(found);
    return found != NULL;
}

static bool get(Invocation *invocation, const Key *key, char **unused, GError **error)
{
    g_autoptr(json_t) found = list_all(invocation, error);
    if (!found)
        return false;
    g_autofree char *whole = g_strconcat(key->section, ".", key->name, NULL);
    g_autofree char *name = g_ascii_strdown(key->option ? key->name : whole, -1);
    const char *preset = key->option ? NULL : settings_preset(key->section, key->name);
    if (preset && !json_array_size(json_object_get(found, name)))
        json_object_set_new(found, name, json_pack("[s]", preset));
    json_t *values = json_object_get(found, name);
    if (!json_array_size(values))
        return fail(error, ERROR_NOT_FOUND, "%s is not set", name);
    g_autoptr(json_t) result = json_pack("{sO}", name, values);
    if (invocation->wants_json)
        print_json(result);
    for (size_t i = 0; !invocation->wants_json && i < json_array_size(values); i++) {
        print_text(stdout, json_string_value(json_array_get(values, i)));
        putchar('\n');
    }
    return true;
}

/* It will be read in other folders. */
static char *anchored(const Option *option, const char *value)
{
    bool is_file = option->type == OPTION_JSON_FILE || option->type == OPTION_TEXT_FILE;
    bool is_mount = g_str_equal(option->name, "mount") && !strchr("~:", *value);
    int length = (int)(is_mount ? strcspn(value, ":") : strlen(value));
    g_autofree char *path = g_strndup(value, (gsize)length);
    g_autofree char *whole = g_canonicalize_filename(path, NULL);
    return g_strconcat(is_file || is_mount ? whole : path, value + length, NULL);
}

/* As far as it can be told without an engine. */
static bool check_option(Invocation *invocation, const Option *option, const char *value,
                         GError **error)
{
    if (option->type == OPTION_FLAG)
        return g_strv_contains(STRV("yes", "no"), value) ||
               fail(error, ERROR_INVALID, "%s must be yes or no, not \"%s\"", option->name, value);
    return option_set(invocation, option, value, error) &&
           (!g_strv_contains(STRV("cpus", "memory", "disk"), option->name) ||
            settings_check("limits", option->name, value, error));
}

static bool set(Invocation *invocation, const Key *key, char **given, GError **error)
{
    const Option *option = key->option;
    g_autoptr(GPtrArray) values = string_list_new();
    if (!*given && option && option->type == OPTION_FLAG)
        g_ptr_array_add(values, g_strdup("yes"));
    else if (!*given || !**given)
        return fail(error, ERROR_INVALID, "%s needs a value. `paddock config unset` removes one",
                    key->name);
    else if (given[1] && !(option && option_repeats(option)))
        return fail(error, ERROR_INVALID, "%s takes one value (put it in quotes)", key->name);
    for (; *given; given++) {
        if (!(option ? check_option(invocation, option, *given, error)
                     : settings_check(key->section, key->name, *given, error)))
            return false;
        g_ptr_array_add(values, option ? anchored(option, *given) : g_strdup(*given));
    }
    g_ptr_array_add(values, NULL);
    return ini_edit_file(invocation->client->settings_file, key->section, key->name,
                         (const char *const *)values->pdata, error);
}

static bool unset(Invocation *invocation, const Key *key, char **unused, GError **error)
{
    return ini_edit_file(invocation->client->settings_file, key->section, key->name, STRV(NULL),
                         error);
}

int run_config(Invocation *invocation, GError **error)
{
    static const struct {
        const char *name;
        bool (*act)(Invocation *invocation, const Key *key, char **values, GError **error);
    } actions[] = {{"get", get}, {"set", set}, {"unset", unset}};
    g_ptr_array_add(invocation->arguments, NULL);
    char **words = (char **)invocation->arguments->pdata;
    if (g_str_equal(words[0], "get") && !words[1])
        return print_all(invocation, error) ? EXIT_SUCCESS : EXIT_FAILURE;
    for (size_t i = 0; i < G_N_ELEMENTS(actions); i++) {
        if (!g_str_equal(words[0], actions[i].name) || !words[1] ||
            (words[2] && actions[i].act != set))
            continue;
        g_auto(Key) key = {0};
        bool is_done = find_key(invocation, words[1], &key, error) &&
                       actions[i].act(invocation, &key, words + 2, error);
        return is_done ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    return fail(error, ERROR_INVALID, "usage: paddock config %s", invocation->command->usage);
}

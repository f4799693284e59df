#include "environment/members.h"

#include <string.h>

#include "base/string_sets.h"
#include "environment/inputs.h"
#include "policy/hosts.h"
#include "policy/model_keys.h"
#include "policy/names.h"

#define REASON_LENGTH_MAX 200

static bool is_missing(const json_t *given)
{
    return !given || json_is_null(given);
}

/* A space that the shell does not take for one would make a command read as another. */
static bool is_showable(gunichar c)
{
    static const gunichar blank_letters[] = {0x115f, 0x1160, 0x2800, 0x3164, 0xffa0};
    for (size_t i = 0; i < G_N_ELEMENTS(blank_letters); i++)
        if (c == blank_letters[i])
            return false;
    return c == ' ' || (g_unichar_isgraph(c) && !g_unichar_isspace(c));
}

static const char *find_unshowable(const char *text, const char *allowed)
{
    for (; *text; text = g_utf8_next_char(text))
        if (!strchr(allowed, *text) && !is_showable(g_utf8_get_char(text)))
            return text;
    return NULL;
}

bool text_is_showable(const char *text)
{
    return g_utf8_validate(text, -1, NULL) && !find_unshowable(text, "");
}

static bool check_text(const char *text, const char *what, const char *allowed, GError **error)
{
    if (!*text)
        return fail(error, ERROR_INVALID, "%s is empty", what);
    if (strlen(text) > ENVIRONMENT_TEXT_MAX)
        return fail(error, ERROR_INVALID, "%s is longer than %d bytes", what, ENVIRONMENT_TEXT_MAX);
    const char *hidden = find_unshowable(text, allowed);
    return !hidden || fail(error, ERROR_INVALID,
                           "%s has a control or invisible character, U+%04X. Type it again", what,
                           g_utf8_get_char(hidden));
}

/* Without the space around it. `allowed` lists the control characters that it may have. */
static char *take_text(const json_t *given, const char *what, const char *allowed, GError **error)
{
    const char *raw = json_string_value(given);
    if (!raw || !g_utf8_validate_len(raw, json_string_length(given), NULL)) {
        fail(error, ERROR_INVALID, "%s must be text, in UTF-8", what);
        return NULL;
    }
    g_auto(GStrv) lines = g_strsplit(raw, "\r\n", -1);
    g_autofree char *text = g_strjoinv("\n", lines);
    return check_text(g_strstrip(text), what, allowed, error) ? g_steal_pointer(&text) : NULL;
}

char *member_command(const json_t *given, const char *what, GError **error)
{
    return take_text(given, what, "\n\t", error);
}

static char *normal_host(const char *text, const char *folder, GError **error)
{
    g_autoptr(GError) cause = NULL;
    HostRule rule = {0};
    if (host_rule_parse(text, &rule, &cause))
        return host_rule_text(&rule);
    fail(error, ERROR_INVALID, "%s", cause->message);
    return NULL;
}

static char *normal_variable(const char *text, const char *folder, GError **error)
{
    g_autofree char *name = g_strndup(text, strcspn(text, "="));
    if (!g_regex_match_simple("^[A-Za-z_][A-Za-z0-9_]*=", text, G_REGEX_RAW, 0))
        fail(error, ERROR_INVALID,
             "a variable is NAME=VALUE, with a name of letters, digits and underscores");
    else if (variable_is_model_key(name))
        fail(
            error, ERROR_INVALID,
            "a model key is never put in a sandbox. Leave out %s: inside, a token stands for yours",
            name);
    else
        return g_strdup(text);
    return NULL;
}

typedef struct {
    const char *name, *item;
    /* NULL for commands, which keep their order. Any other list is a sorted set. */
    char *(*normalize)(const char *text, const char *folder, GError **error);
} List;

const char *const member_lists[] = {"setup", "inputs", "checks", "hosts", "variables", NULL};

static const List lists[] = {
    {"setup", "a setup command"},
    {"inputs", "an input", input_normalize},
    {"checks", "a check"},
    {"hosts", "a host", normal_host},
    {"variables", "a variable", normal_variable},
};

static bool check_list(const json_t *given, const char *name, GError **error)
{
    if (!is_missing(given) && !json_is_array(given))
        return fail(error, ERROR_INVALID, "%s must be a list", name);
    return json_array_size(given) <= ENVIRONMENT_ITEMS_MAX ||
           fail(error, ERROR_INVALID, "%s has more than %d items", name, ENVIRONMENT_ITEMS_MAX);
}

static char *take_item(const List *list, const json_t *given, const char *folder, GError **error)
{
    if (!list->normalize)
        return member_command(given, list->item, error);
    g_autofree char *text = take_text(given, list->item, "", error);
    g_autofree char *normal = text ? list->normalize(text, folder, error) : NULL;
    /* It may have grown. */
    return normal && check_text(normal, list->item, "", error) ? g_steal_pointer(&normal) : NULL;
}

static json_t *sorted_set(const json_t *items)
{
    g_autoptr(GHashTable) set = string_set_new();
    for (size_t i = 0; i < json_array_size(items); i++)
        g_hash_table_add(set, g_strdup(json_string_value(json_array_get(items, i))));
    g_autoptr(GPtrArray) sorted = string_set_sorted(set);
    g_ptr_array_add(sorted, NULL);
    return json_bytes_list((const char *const *)sorted->pdata);
}

static bool check_one_value_each(const json_t *sorted, GError **error)
{
    for (size_t i = 1; i < json_array_size(sorted); i++) {
        const char *variable = json_string_value(json_array_get(sorted, i));
        size_t length = strcspn(variable, "=");
        if (!strncmp(variable, json_string_value(json_array_get(sorted, i - 1)), length + 1))
            return fail(error, ERROR_INVALID, "the variable %.*s has two values", (int)length,
                        variable);
    }
    return true;
}

json_t *member_list(const char *name, const json_t *given, const char *folder, GError **error)
{
    const List *list = lists;
    while (!g_str_equal(list->name, name))
        list++;
    if (!check_list(given, name, error))
        return NULL;
    g_autoptr(json_t) items = json_array();
    for (size_t i = 0; i < json_array_size(given); i++) {
        g_autofree char *item = take_item(list, json_array_get(given, i), folder, error);
        if (!item)
            return NULL;
        json_array_append_new(items, json_string(item));
    }
    g_autoptr(json_t) normal = list->normalize ? sorted_set(items) : json_incref(items);
    if (list->normalize == normal_variable && !check_one_value_each(normal, error))
        return NULL;
    return g_steal_pointer(&normal);
}

json_t *member_folder(const json_t *given, GError **error)
{
    const char *folder = json_string_value(given);
    if (is_missing(given) || (folder && !json_string_length(given)))
        return json_string("");
    if (folder && strlen(folder) == json_string_length(given) &&
        strlen(folder) <= ENVIRONMENT_TEXT_MAX && text_is_showable(folder) &&
        name_fits_draft(folder))
        return json_string(folder);
    fail(error, ERROR_INVALID,
         "folder must be a plain path from the top of the project, as in packages/web");
    return NULL;
}

json_t *member_timeout(const json_t *given, GError **error)
{
    json_int_t seconds = json_integer_value(given);
    if (is_missing(given))
        return json_null();
    if (seconds >= 1 && seconds <= TIMEOUT_MAX)
        return json_integer(seconds);
    fail(error, ERROR_INVALID, "timeout must be a whole number of seconds, from 1 to %d",
         TIMEOUT_MAX);
    return NULL;
}

bool members_are_known(const json_t *object, const char *const *known, const char *what,
                       GError **error)
{
    if (!json_is_object(object))
        return fail(error, ERROR_INVALID, "%s must be a JSON object", what);
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)object, key, value) {
        if (g_strv_contains(known, key))
            continue;
        g_autofree char *names = g_strjoinv(", ", (char **)known);
        g_autofree char *shown = g_strescape(key, NULL);
        return fail(error, ERROR_INVALID, "%s has no \"%.40s\", only: %s", what, shown, names);
    }
    return true;
}

char *member_service_name(const json_t *given, GError **error)
{
    g_autofree char *name = take_text(given, "a service's name", "", error);
    if (!name)
        return NULL;
    if (g_regex_match_simple("^[A-Za-z0-9][A-Za-z0-9_-]{0,31}\\z", name, G_REGEX_RAW, 0))
        return g_ascii_strdown(name, -1);
    fail(error, ERROR_INVALID,
         "a service's name is up to 32 letters, digits, - and _, and starts with neither of those");
    return NULL;
}

static json_t *take_service(const json_t *given, GError **error)
{
    if (!members_are_known(given, STRV("name", "command", "ready"), "a service", error))
        return NULL;
    g_autofree char *name = member_service_name(json_object_get(given, "name"), error);
    if (!name)
        return NULL;
    g_autoptr(json_t) service = json_pack("{ss}", "name", name);
    for (const char *const *key = STRV("command", "ready"); *key; key++) {
        g_autofree char *what = g_strdup_printf("\"%s\" of the service %s", *key, name);
        if (is_missing(json_object_get(given, *key))) {
            fail(error, ERROR_INVALID,
                 "%s is missing. One command runs a service, and another succeeds once it is ready",
                 what);
            return NULL;
        }
        g_autofree char *command = member_command(json_object_get(given, *key), what, error);
        if (!command)
            return NULL;
        json_object_set_new(service, *key, json_string(command));
    }
    return g_steal_pointer(&service);
}

json_t *member_services(const json_t *given, GError **error)
{
    if (!check_list(given, "services", error))
        return NULL;
    g_autoptr(json_t) services = json_array();
    g_autoptr(GHashTable) names = string_set_new();
    for (size_t i = 0; i < json_array_size(given); i++) {
        json_t *service = take_service(json_array_get(given, i), error);
        if (!service)
            return NULL;
        json_array_append_new(services, service);
        const char *name = json_get_string(service, "name");
        if (!g_hash_table_add(names, g_strdup(name))) {
            fail(error, ERROR_INVALID, "two services are called %s", name);
            return NULL;
        }
    }
    return g_steal_pointer(&services);
}

/* On one line, with single spaces. */
static char *tidy_reason(const char *given)
{
    g_autofree char *valid = g_utf8_make_valid(given, -1);
    GString *reason = g_string_new(NULL);
    const char *at = valid;
    for (int length = 0; *at && length < REASON_LENGTH_MAX; at = g_utf8_next_char(at)) {
        gunichar c = is_showable(g_utf8_get_char(at)) ? g_utf8_get_char(at) : ' ';
        if (c == ' ' && (!reason->len || reason->str[reason->len - 1] == ' '))
            continue;
        g_string_append_unichar(reason, c);
        length++;
    }
    return g_strchomp(g_string_free(reason, FALSE));
}

static bool has_command(const json_t *environment, const char *command)
{
    for (const char *const *name = STRV("setup", "checks", "services"); *name; name++) {
        const json_t *list = json_object_get(environment, *name);
        for (size_t i = 0; i < json_array_size(list); i++) {
            const json_t *item = json_array_get(list, i);
            if (!g_strcmp0(json_string_value(item), command) ||
                json_has_string(item, "command", command))
                return true;
        }
    }
    return false;
}

json_t *member_reasons(const json_t *given, const json_t *environment)
{
    json_t *reasons = json_object(), *value;
    const char *key;
    json_object_foreach ((json_t *)given, key, value) {
        g_autoptr(json_t) typed = json_string(key);
        g_autofree char *command = member_command(typed, "", NULL);
        if (!command || !json_is_string(value) || !has_command(environment, command))
            continue;
        g_autofree char *reason = tidy_reason(json_string_value(value));
        if (*reason)
            json_object_set_new(reasons, command, json_string(reason));
    }
    return reasons;
}

#include "client/library/options.h"

#include "base/string_sets.h"

#define AT_BOTH (AT_OPEN | AT_SESSION)
#define NUMBER_MOST 1e9
#define GIT_TOKEN_KEY "PADDOCK_GIT_TOKEN"

/* The secrets that are for the gateway. options_read() puts them here, and the others, which go
 * into the sandbox, under PADDOCK_SECRET. */
#define MODEL_KEYS "model keys"
static const char *const model_keys[] = {"ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL",
                                         "OPENAI_API_KEY", "OPENAI_BASE_URL", NULL};

static const char *const provider_keys[][2] = {{"e2b", "E2B_API_KEY"},
                                               {"daytona", "DAYTONA_API_KEY"}};

/* Returns NULL for text that is not of the type. */
typedef json_t *Reading(const char *text);

static json_t *read_word_of(const char *text, const char *const *words)
{
    return g_strv_contains(words, text) ? json_string(text) : NULL;
}

static json_t *read_engine(const char *text)
{
    return read_word_of(text, STRV("shared", "private", "temporary"));
}

static json_t *read_mode(const char *text)
{
    return read_word_of(text, STRV("new", "shared"));
}

static json_t *read_switch(const char *text)
{
    return g_strv_contains(STRV("yes", "no"), text) ? json_boolean(*text == 'y') : NULL;
}

static json_t *read_bytes(const char *text)
{
    return *text ? json_bytes(text) : NULL;
}

static json_t *read_count(const char *text)
{
    guint64 count;
    return g_ascii_string_to_unsigned(text, 10, 1, NUMBER_MOST, &count, NULL)
               ? json_integer((json_int_t)count)
               : NULL;
}

static json_t *read_amount(const char *text)
{
    char *end;
    double number = g_ascii_strtod(text, &end);
    bool is_decimal = end > text && !*end && !text[strspn(text, "0123456789.eE+-")];
    return is_decimal && number >= 0 && number <= NUMBER_MOST ? json_real(number) : NULL;
}

static json_t *read_seconds(const char *text)
{
    g_autoptr(json_t) number = read_amount(text);
    return json_real_value(number) > 0 ? g_steal_pointer(&number) : NULL;
}

static json_t *read_object(const char *text)
{
    g_autoptr(json_t) value = json_loads(text, JSON_REJECT_DUPLICATES, NULL);
    return json_is_object(value) ? g_steal_pointer(&value) : NULL;
}

static json_t *read_variable(const char *text)
{
    const char *equals = strchr(text, '=');
    return equals && equals > text ? json_string(text) : NULL;
}

typedef struct {
    Reading *read;
    const char *words;
} Type;

static const Type engine = {read_engine, "shared, private or temporary"},
                  mode = {read_mode, "new or shared"}, on_off = {read_switch, "yes or no"},
                  utf8 = {json_string, "text in UTF-8"},
                  bytes = {read_bytes, "a value that is not empty"},
                  count = {read_count, "a whole number from 1 to a billion"},
                  dollars = {read_amount, "a number of dollars, up to a billion"},
                  seconds = {read_seconds, "a number of seconds above 0, up to a billion"},
                  object = {read_object, "a JSON object"},
                  variable = {read_variable, "NAME=VALUE, in UTF-8"};

typedef struct {
    const char *name;
    Place places;
    const Type *type;
    Purpose purpose;
    const char *param;
    bool repeats;
} Option;

#define REPEATS true

static const Option table[] = {
    {PADDOCK_ENGINE, AT_OPEN, &engine},
    {PADDOCK_STATE_FOLDER, AT_OPEN, &bytes},
    {PADDOCK_BASE_URL, AT_OPEN, &utf8},
    {PADDOCK_API_KEY, AT_OPEN, &utf8},
    {PADDOCK_MAX_SANDBOXES, AT_OPEN, &count},
    {PADDOCK_MODE, AT_OPEN, &mode},
    {PADDOCK_PROVIDER_KEY, AT_BOTH, &utf8},
    {PADDOCK_GIT_TOKEN, AT_BOTH, &utf8},
    {PADDOCK_WORKSPACE, AT_SESSION, &utf8},
    {PADDOCK_HARNESS, AT_BOTH, &utf8, FOR_AGENT, "harness"},
    {PADDOCK_MODEL, AT_BOTH, &utf8, FOR_AGENT, "model"},
    {PADDOCK_PROVIDER, AT_BOTH, &utf8, FOR_WORKSPACE, "provider"},
    {PADDOCK_IMAGE, AT_BOTH, &utf8, FOR_WORKSPACE, "image"},
    {PADDOCK_SECRET, AT_BOTH, &variable, FOR_WORKSPACE, "env", REPEATS},
    {PADDOCK_SYSTEM_PROMPT, AT_BOTH, &utf8, FOR_WORKSPACE, "system_prompt"},
    {PADDOCK_NAME, AT_BOTH, &utf8, FOR_WORKSPACE, "name"},
    {PADDOCK_REMOTE, AT_BOTH, &bytes, FOR_WORKSPACE, "repo"},
    {PADDOCK_EMPTY, AT_BOTH, &on_off, FOR_WORKSPACE, "empty"},
    {PADDOCK_BRANCH, AT_BOTH, &utf8, FOR_WORKSPACE, "branch"},
    {PADDOCK_BASE_BRANCH, AT_BOTH, &bytes, FOR_WORKSPACE, "base"},
    {PADDOCK_DEPTH, AT_BOTH, &count, FOR_WORKSPACE, "depth"},
    {PADDOCK_FOLDER_NAME, AT_BOTH, &utf8, FOR_WORKSPACE, "dir"},
    {PADDOCK_MOUNT, AT_BOTH, &bytes, FOR_WORKSPACE, "mount", REPEATS},
    {PADDOCK_ALLOW, AT_BOTH, &bytes, FOR_WORKSPACE, "allow", REPEATS},
    {PADDOCK_POLICY, AT_BOTH, &object, FOR_WORKSPACE, "policy"},
    {PADDOCK_SETUP, AT_BOTH, &bytes, FOR_WORKSPACE, "setup", REPEATS},
    {PADDOCK_CHECK, AT_BOTH, &bytes, FOR_WORKSPACE, "check", REPEATS},
    {PADDOCK_PUSH_ON_EXIT, AT_BOTH, &on_off, FOR_WORKSPACE, "push_on_exit"},
    {PADDOCK_BUDGET, AT_BOTH, &dollars, FOR_WORKSPACE, "budget"},
    {PADDOCK_TIMEOUT, AT_BOTH | AT_RUN, &seconds, FOR_JOB, "timeout"},
    {PADDOCK_KEEP, AT_RUN | AT_WRITE, &on_off, FOR_JOB, "keep"},
    {PADDOCK_MESSAGE, AT_PUSH, &utf8, FOR_JOB, "message"},
    {PADDOCK_PULL_REQUEST, AT_PUSH, &on_off, FOR_JOB, "pr"},
    {PADDOCK_UNCHECKED, AT_PUSH, &on_off, FOR_JOB, "unchecked"},
    {PADDOCK_DISCARD, AT_END, &on_off, FOR_JOB, "force"},
    {0},
};

/* By their bits. */
static const char *const place_names[] = {"paddock_open()", "paddock_session_new()",
                                          "paddock_run()",  "paddock_write()",
                                          "paddock_push()", "paddock_end()"};

static char *name_places(Place places)
{
    GString *names = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(place_names); i++)
        if (places & 1U << i)
            g_string_append_printf(names, "%s%s", names->len ? " or " : "", place_names[i]);
    return g_string_free(names, FALSE);
}

static const Option *find(const char *name, Place place, GError **error)
{
    const Option *option = table;
    while (option->name && !g_str_equal(option->name, name))
        option++;
    if (option->places & place)
        return option;
    g_autofree char *shown = g_utf8_make_valid(name, -1), *right = name_places(option->places),
                    *wrong = name_places(place);
    if (option->name)
        fail(error, ERROR_INVALID, "the option \"%s\" is for %s, and not for %s", name, right,
             wrong);
    else
        fail(error, ERROR_INVALID, "there is no option \"%s\"", shown);
    return NULL;
}

static json_t *member_or(json_t *options, const char *name, json_t *(*make)(void))
{
    if (!json_object_get(options, name))
        json_object_set_new(options, name, make());
    return json_object_get(options, name);
}

/* An empty key is none, as it is in the environment. */
static void add_secret(json_t *options, const char *text)
{
    g_auto(GStrv) parts = g_strsplit(text, "=", 2);
    bool is_key = g_strv_contains(model_keys, parts[0]);
    if (!is_key || *parts[1])
        json_object_set_new(member_or(options, is_key ? MODEL_KEYS : PADDOCK_SECRET, json_object),
                            parts[0], json_string(parts[1]));
}

/* A value is never repeated, for it may be a secret in the wrong place. */
static bool add(json_t *options, const Option *option, const char *text, GError **error)
{
    g_autoptr(json_t) value = option->type->read(text);
    if (!value)
        return fail(error, ERROR_INVALID, "the option \"%s\" takes %s", option->name,
                    option->type->words);
    if (!option->repeats && json_object_get(options, option->name))
        return fail(error, ERROR_INVALID, "the option \"%s\" was given twice", option->name);
    if (option->type == &variable)
        add_secret(options, text);
    else if (option->repeats)
        json_array_append(member_or(options, option->name, json_array), value);
    else
        json_object_set(options, option->name, value);
    return true;
}

json_t *options_read(const paddock_option *list, Place place, GError **error)
{
    g_autoptr(json_t) options = json_object();
    for (; list && list->name; list++) {
        const Option *option = find(list->name, place, error);
        if (!option || (list->value && !add(options, option, list->value, error)))
            return NULL;
    }
    if (!json_get_flag(options, PADDOCK_EMPTY) || !json_object_get(options, PADDOCK_REMOTE))
        return g_steal_pointer(&options);
    fail(error, ERROR_INVALID, "the options \"empty\" and \"remote\" exclude each other");
    return NULL;
}

static bool is_replaced(const json_t *client, const json_t *session, const char *name)
{
    const json_t *had = json_object_get(client, name), *given = json_object_get(session, name);
    return had && given && !json_equal(had, given);
}

/* What the client has said of its own origin, or provider, means nothing for another. */
static void drop_overruled(json_t *merged, const json_t *session)
{
    if (is_replaced(merged, session, PADDOCK_PROVIDER))
        json_object_del(merged, PADDOCK_PROVIDER_KEY);
    if (is_replaced(merged, session, PADDOCK_REMOTE))
        json_object_del(merged, PADDOCK_GIT_TOKEN);
    if (json_object_get(session, PADDOCK_REMOTE))
        json_object_del(merged, PADDOCK_EMPTY);
    for (const char *const *name =
             STRV(PADDOCK_REMOTE, PADDOCK_BASE_BRANCH, PADDOCK_DEPTH, PADDOCK_PUSH_ON_EXIT);
         *name && json_get_flag(session, PADDOCK_EMPTY); name++)
        json_object_del(merged, *name);
}

json_t *options_merge(const json_t *client, const json_t *session)
{
    json_t *merged = json_deep_copy(client), *value;
    const char *name;
    drop_overruled(merged, session);
    json_object_foreach ((json_t *)session, name, value) {
        json_t *before = json_object_get(merged, name);
        if (json_is_array(before))
            json_array_extend(before, value);
        else if (before && g_strv_contains(STRV(PADDOCK_SECRET, MODEL_KEYS), name))
            json_object_update(before, value);
        else
            json_object_set(merged, name, value);
    }
    return merged;
}

static json_t *list_variables(json_t *secrets)
{
    json_t *list = json_array(), *value;
    const char *name;
    json_object_foreach (secrets, name, value)
        json_array_append_new(list, json_sprintf("%s=%s", name, json_string_value(value)));
    return list;
}

json_t *options_params(const json_t *options, Purpose purpose)
{
    json_t *params = json_object();
    for (const Option *option = table; option->name; option++) {
        json_t *value = json_object_get(options, option->name);
        if (value && option->purpose == purpose)
            json_object_set_new(params, option->param,
                                option->type == &variable ? list_variables(value)
                                                          : json_incref(value));
    }
    return params;
}

json_t *options_keys(const json_t *options, GError **error)
{
    g_autoptr(json_t) keys = json_object();
    json_object_update(keys, json_object_get(options, MODEL_KEYS));
    json_t *token = json_object_get(options, PADDOCK_GIT_TOKEN),
           *key = json_object_get(options, PADDOCK_PROVIDER_KEY);
    if (json_string_length(token))
        json_object_set(keys, GIT_TOKEN_KEY, token);
    if (!json_string_length(key))
        return g_steal_pointer(&keys);
    /* Going by the engine's usual provider could show one vendor another's key. */
    for (size_t i = 0; i < G_N_ELEMENTS(provider_keys); i++)
        if (json_has_string(options, PADDOCK_PROVIDER, provider_keys[i][0])) {
            json_object_set(keys, provider_keys[i][1], key);
            return g_steal_pointer(&keys);
        }
    fail(error, ERROR_INVALID,
         "the option \"provider_key\" needs the option \"provider\" to be e2b or daytona");
    return NULL;
}

const char *options_find_conflict(const json_t *given, const json_t *settled)
{
    for (const Option *option = table; option->name; option++) {
        const json_t *value = json_object_get(given, option->name),
                     *had = json_object_get(settled, option->name);
        bool agrees = json_equal(value, had) || (settled && !had && json_is_false(value));
        if (value && option->purpose == FOR_WORKSPACE && !agrees)
            return option->name;
    }
    return NULL;
}

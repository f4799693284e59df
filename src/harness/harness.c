#include "harness/harness.h"

#include "base/files.h"
#include "base/threads.h"
#include "gateway/upstream.h"
#include "harness/acp.h"
#include "harness/claude.h"
#include "harness/codex.h"
#include "harness/exchange.h"
#include "harness/opencode.h"
#include "harness/setup.h"
#include "wire/tree.h"

static const Harness builtin_harness = {
    .name = "builtin",
    .title = "the builtin agent",
    .vendors = ((1U << VENDORS) - 1) | VENDORS_KEYLESS,
};

const Harness *const harnesses[] = {&claude_harness, &codex_harness, &opencode_harness,
                                    &builtin_harness, NULL};

static gboolean substitute(const GMatchInfo *match, GString *result, void *environment)
{
    g_autofree char *name = g_match_info_fetch(match, 1);
    const char *value = g_environ_getenv(environment, name);
    g_string_append(result, value ? value : "");
    return FALSE;
}

/* Replaces each $NAME and ${NAME} with that variable, as it is inside. */
static char **expand(char **words, char **environment)
{
    g_autoptr(GRegex) reference = g_regex_new("\\$(?|(\\w+)|\\{(\\w+)\\})", G_REGEX_RAW, 0, NULL);
    char **expanded = g_new0(char *, g_strv_length(words) + 1);
    for (size_t i = 0; words[i]; i++)
        expanded[i] =
            g_regex_replace_eval(reference, words[i], -1, 0, 0, substitute, environment, NULL);
    return expanded;
}

static char **described_command(const Harness *harness, const AgentOptions *options,
                                char ***environment)
{
    setup_keys(options, environment);
    g_auto(GStrv) variables = expand(harness->variables, *environment);
    variables_merge(environment, (const char *const *)variables);
    if (!options->terminal_arguments)
        return expand(harness->arguments, *environment);
    /* Its other arguments are what makes it speak ACP. */
    g_autoptr(GStrvBuilder) argv = g_strv_builder_new();
    g_strv_builder_add(argv, harness->program);
    g_strv_builder_addv(argv, (const char **)options->terminal_arguments);
    return g_strv_builder_end(argv);
}

/* As a shell splits them. NULL if a quotation is left open. */
static char **split_words(const char *text)
{
    char **words = NULL;
    if (!text || !*text)
        return g_new0(char *, 1);
    return g_shell_parse_argv(text, NULL, &words, NULL) ? words : NULL;
}

static const char *find_mistake(char **arguments, char **variables, const char *conversation)
{
    if (!arguments || !variables)
        return "a quotation is not closed";
    if (!*arguments || strchr(*arguments, '/'))
        return "`command` must begin with the name of a program on your PATH";
    for (char **entry = variables; *entry; entry++)
        if (**entry == '=' || !strchr(*entry, '='))
            return "each of `variables` must be NAME=VALUE";
    return conversation && !path_is_plain(conversation)
               ? "`conversation` must be a folder under home, as in .my-agent/sessions"
               : NULL;
}

static Harness *describe(const char *name, const json_t *section, GError **error)
{
    g_auto(GStrv) arguments = split_words(json_get_string(section, "command"));
    g_auto(GStrv) variables = split_words(json_get_string(section, "variables"));
    const char *conversation = json_get_string(section, "conversation");
    if (conversation && g_str_has_prefix(conversation, "~/"))
        conversation += 2;
    const char *mistake = find_mistake(arguments, variables, conversation);
    if (mistake) {
        fail(error, ERROR_INVALID, "[harness %s] in " SETTINGS_FILE ": %s", name, mistake);
        return NULL;
    }
    Harness harness = {
        .name = g_intern_string(name),
        .title = g_intern_string(name),
        .program = g_intern_string(*arguments),
        .vendors = (1 << VENDORS) - 1,
        .conversation_folder = g_intern_string(conversation),
        .command = described_command,
        .open = acp_open,
        ACP_PROTOCOL,
    };
    harness.arguments = g_steal_pointer(&arguments);
    harness.variables = g_steal_pointer(&variables);
    return g_memdup2(&harness, sizeof harness);
}

/* Each version of a section is kept for good, since a process may outlast an edit. */
static const Harness *find_described(const char *name, const json_t *section, GError **error)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static GHashTable *known;
    g_autofree char *key = g_strjoin("\n", name, json_get_text(section, "command"),
                                     json_get_text(section, "variables"),
                                     json_get_text(section, "conversation"), NULL);
    LOCKED(&lock);
    known = known ? known : g_hash_table_new(g_str_hash, g_str_equal);
    Harness *harness = g_hash_table_lookup(known, key);
    if (!harness && (harness = describe(name, section, error)))
        g_hash_table_insert(known, g_steal_pointer(&key), harness);
    return harness;
}

const Harness *harness_find(const char *name, const Settings *settings, GError **error)
{
    g_autoptr(GString) known = g_string_new(NULL);
    for (size_t i = 0; harnesses[i]; i++) {
        if (g_str_equal(harnesses[i]->name, name))
            return harnesses[i];
        g_string_append_printf(known, "%s%s", i ? ", " : "", harnesses[i]->name);
    }
    json_t *sections = settings->harnesses;
    if (json_object_get(sections, name))
        return find_described(name, json_object_get(sections, name), error);
    for (void *each = json_object_iter(sections); each;
         each = json_object_iter_next(sections, each))
        g_string_append_printf(known, ", %s", json_object_iter_key(each));
    fail(error, ERROR_INVALID, "there is no harness called \"%s\". Choose from: %s", name,
         known->str);
    return NULL;
}

bool harness_check_installed(const Harness *harness, const char *search_path, GError **error)
{
    if (!harness->program)
        return true;
    g_autofree char *program = program_find(harness->program, search_path);
    g_autofree char *advice =
        harness->how_to_install ? g_strdup_printf(". Install it with `%s`", harness->how_to_install)
                                : NULL;
    return program ||
           fail(error, ERROR_NOT_FOUND, "%s is not installed: there is no `%s` on your PATH%s",
                harness->title, harness->program, advice ? advice : "");
}

const char *harness_usual(const Settings *settings, const char *search_path)
{
    const Harness *const *each = harnesses;
    while (!settings->harness && !harness_check_installed(*each, search_path, NULL))
        each++;
    return settings->harness ? settings->harness : (*each)->name;
}

/* A usage is forms with " | " between them, and a form is slots with spaces between them. A slot is
 * terms with "|" between them. It is optional in brackets, and repeats if it ends in dots. A term
 * in capitals is a placeholder, which any word fills. */
#include "cli/expect.h"

#include "base/string_sets.h"

void expectation_clear(Expectation *expectation)
{
    g_ptr_array_unref(expectation->terms);
    g_ptr_array_unref(expectation->options);
}

static char *replace(const char *text, const char *pattern, const char *replacement)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, 0, 0, NULL);
    return g_regex_replace(regex, text, -1, 0, replacement, 0, NULL);
}

static char **forms_of(const char *usage)
{
    g_autofree char *arguments =
        replace(usage, " ?(\\[OPTIONS]|\\[-([^][]|\\[[^]]*])*]|(?<= )-- [^|]*$)", "");
    g_autofree char *bare = replace(g_strstrip(arguments), "^\\[(.* \\| .*)]$", "\\1");
    return g_strsplit(bare, " | ", 0);
}

static char **terms_of(const char *slot)
{
    /* Brackets within a term, as in HOST[:PORT], are part of it. */
    g_autofree char *bare = replace(slot, "^\\[([^.]*)\\.*]$|^([^.]*)\\.*$", "\\1\\2");
    return g_strsplit(bare, "|", 0);
}

static bool fills(char **terms, const char *word)
{
    for (; *terms; terms++)
        if (g_ascii_isupper(**terms) || g_str_equal(*terms, word))
            return true;
    return false;
}

static void add_terms(GPtrArray *found, char **terms)
{
    for (; *terms; terms++)
        if (!g_ptr_array_find_with_equal_func(found, *terms, g_str_equal, NULL))
            g_ptr_array_add(found, g_strdup(*terms));
}

/* Follows every way in which the arguments can fill the slots. */
static void follow(char **slots, const GPtrArray *arguments, GPtrArray *found)
{
    guint count = arguments->len;
    /* Whether the slots so far can hold exactly that many of the arguments. */
    g_autofree bool *holds = g_new0(bool, count + 1);
    holds[0] = true;
    for (; *slots; slots++) {
        g_auto(GStrv) terms = terms_of(*slots);
        bool is_optional = **slots == '[', repeats = strstr(*slots, "...");
        bool takes_last = false;
        for (guint i = 0; i <= count; i++) {
            bool is_open = holds[i] || (repeats && takes_last);
            holds[i] = (holds[i] && is_optional) || takes_last;
            takes_last = is_open && i < count && fills(terms, arguments->pdata[i]);
            if (is_open && i == count)
                add_terms(found, terms);
        }
    }
}

static void expect_argument(Expectation *expectation, const char *usage, const GPtrArray *arguments)
{
    g_auto(GStrv) forms = forms_of(usage);
    for (char **form = forms; *form; form++) {
        g_auto(GStrv) slots = g_strsplit(*form, " ", 0);
        follow(slots, arguments, expectation->terms);
    }
}

/* An option's help begins with the actions that it is for, unless it is for all: "set, rm: ". */
static bool is_for(const Option *option, const char *action)
{
    if (!action || !g_regex_match_simple("^[a-z]+(, [a-z]+)*: ", option->help, 0, 0))
        return true;
    g_autofree char *list = g_strndup(option->help, strcspn(option->help, ":"));
    g_auto(GStrv) actions = g_strsplit(list, ", ", 0);
    return g_strv_contains((const char *const *)actions, action);
}

static void expect_option(Expectation *expectation, const GPtrArray *options, const char *action)
{
    for (guint i = 0; i < options->len; i++)
        if (is_for(options->pdata[i], action))
            g_ptr_array_add(expectation->options, options->pdata[i]);
}

/* `word` is as in --name, --name=VALUE or -n. */
static const Option *option_with_value(const GPtrArray *options, const char *word)
{
    g_autofree char *flag = g_strndup(word, strcspn(word, "="));
    for (guint i = 0; i < options->len; i++) {
        const Option *option = options->pdata[i];
        bool is_long = g_str_has_prefix(flag, "--") && g_str_equal(flag + 2, option->name);
        bool is_short = option->letter && g_str_equal(word, ((char[]){'-', option->letter, '\0'}));
        if (option->value && (is_long || is_short))
            return option;
    }
    return NULL;
}

typedef struct {
    const Command *command;
    GPtrArray *options, *arguments;
    const Option *awaited; /* The next word is its value. */
    bool is_past_options;
} Line;

static bool is_option(const Line *line, const char *word)
{
    return !line->is_past_options && !line->awaited && *word == '-';
}

/* As options_parse() has it. */
static bool begins_program(const Line *line, const char *word)
{
    const Command *command = line->command;
    if (line->is_past_options)
        return command->runs_program || command->passes_arguments;
    return command->runs_program && !line->awaited && !is_option(line, word) &&
           line->arguments->len == command->most_arguments;
}

static void take_word(Line *line, const char *word)
{
    if (line->awaited)
        line->awaited = NULL;
    else if (!is_option(line, word) || g_str_equal(word, "-"))
        g_ptr_array_add(line->arguments, (char *)word);
    else if (g_str_equal(word, "--"))
        line->is_past_options = true;
    else if (!strchr(word, '='))
        line->awaited = option_with_value(line->options, word);
}

static void expect_last(Expectation *expectation, const Line *line)
{
    const char *word = expectation->typed, *equals = strchr(word, '=');
    if (line->awaited) {
        expectation->option = line->awaited;
    } else if (is_option(line, word) && equals) {
        expectation->option = option_with_value(line->options, word);
        expectation->typed = equals + 1;
    } else {
        if (!is_option(line, word))
            expect_argument(expectation, line->command->usage, line->arguments);
        if (!expectation->terms->len && !line->is_past_options)
            expect_option(expectation, line->options,
                          line->arguments->len ? line->arguments->pdata[0] : NULL);
    }
}

Expectation expect_next(const Command *command, const char *const *words)
{
    g_autoptr(GPtrArray) options = command_options(command), arguments = g_ptr_array_new();
    Line line = {command, options, arguments};
    guint last = g_strv_length((char **)words) - 1, at = 1;
    Expectation expectation = {
        .typed = words[last], .terms = string_list_new(), .options = g_ptr_array_new()};
    for (; at < last && !begins_program(&line, words[at]); at++)
        take_word(&line, words[at]);
    if (!begins_program(&line, words[at]))
        expect_last(&expectation, &line);
    else if (strstr(command->usage, "-- COMMAND"))
        expectation.program_index = at;
    return expectation;
}

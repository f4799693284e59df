#include "policy/guards.h"

#include "base/string_sets.h"
#include "policy/shell.h"
#include "policy/subjects.h"
#include "wire/guest_protocol.h"
#include "wire/tree.h"

/* Shells that start shells, and wrappers of wrappers. */
#define NESTING_MAX 8
#define SUBJECT_SHOWN 200

static const GuardRule *judge_script(const Judge *outer, const char *script);

static bool program_does(const Judge *judge, const char *program, const char *role)
{
    return judge_find(judge, role, program) != NULL;
}

static bool is_assignment(const char *word)
{
    size_t length = strspn(word, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_");
    return length && word[length] == '=';
}

static bool takes_value(const Judge *judge, const char *program, char **word)
{
    if (**word != '-' || !word[1] || strnlen(program, NAME_MAX + 1) > NAME_MAX)
        return false;
    g_autofree char *pair = g_strconcat(program, ":", *word, NULL);
    return judge_find(judge, "valued", pair) != NULL;
}

/* The program, and then the words that are neither options nor their values. They are borrowed. */
static GPtrArray *operands_of(const Judge *judge, char **words)
{
    GPtrArray *operands = g_ptr_array_new();
    for (char **word = words; *word; word += 1 + takes_value(judge, *words, word))
        if (**word != '-' || word == words)
            g_ptr_array_add(operands, *word);
    return operands;
}

/* From `first` on, less the last `spared`. */
static const GuardRule *judge_each(const Judge *judge, const GPtrArray *list, guint first,
                                   guint spared, Ruling *ruling)
{
    const GuardRule *found = NULL;
    for (guint i = first; !found && i + spared < list->len; i++)
        found = ruling(judge, list->pdata[i]);
    return found;
}

static const GuardRule *judge_dialled(const Judge *judge, const char *word)
{
    const GuardRule *found = judge_address(judge, word);
    bool names_file =
        g_str_has_prefix(word, "file://") || (strchr(word, '@') && !strstr(word, "://"));
    return found || !names_file ? found : judge_file(judge, word);
}

/* What follows -c, -e or the like, and otherwise what is fed to it. */
static const char *inline_code(char **words, const SimpleCommand *command, const char *options)
{
    for (char **word = words + 1; *word && word[1]; word++)
        if (g_regex_match_simple(options, *word, G_REGEX_RAW, 0))
            return word[1];
    return command->fed->str;
}

/* As in `export $(grep -v '^#' .env | xargs)`, which shows nothing. */
static bool is_loaded(const Judge *judge, const SimpleCommand *command)
{
    const SimpleCommand *outer = command->within;
    return outer && outer->words->len && outer->words->pdata[0] &&
           program_does(judge, outer->words->pdata[0], "loads");
}

static const GuardRule *judge_reading(const Judge *judge, char **words, const GPtrArray *operands,
                                      const SimpleCommand *command)
{
    bool has_pattern = program_does(judge, *words, "searches") &&
                       !g_strv_contains((const char *const *)words, "-e");
    const GuardRule *found = is_loaded(judge, command)
                                 ? NULL
                                 : judge_each(judge, operands, 1 + has_pattern, 0, judge_file);
    /* As in `cat $KUBECONFIG`. */
    for (guint i = 1 + has_pattern; !found && i < operands->len; i++)
        found = *(char *)operands->pdata[i] == '$'
                    ? judge_variable(judge, (char *)operands->pdata[i] + 1)
                    : NULL;
    return found;
}

static const GuardRule *judge_arguments(const Judge *judge, char **words, const GPtrArray *operands,
                                        const SimpleCommand *command)
{
    const char *program = *words;
    if (program_does(judge, program, "reads") || program_does(judge, program, "searches"))
        return judge_reading(judge, words, operands, command);
    if (program_does(judge, program, "dials"))
        return judge_each(judge, operands, 1, 0, judge_dialled);
    /* A copy that is guarded in its turn is no leak. */
    if (program_does(judge, program, "copies"))
        return judge_file(judge, operands->pdata[operands->len - 1])
                   ? NULL
                   : judge_each(judge, operands, 1, 1, judge_file);
    if (program_does(judge, program, "prints"))
        return command->writes_file ? NULL
                                    : judge_each(judge, command->variables, 0, 0, judge_variable);
    if (program_does(judge, program, "shows"))
        return judge_each(judge, operands, 1, 0, judge_variable);
    if (program_does(judge, program, "interprets"))
        return judge_code(judge,
                          inline_code(words, command, "^(-[a-zA-Z]*[cepr]|--eval|--print|eval)$"));
    if (program_does(judge, program, "shells"))
        return judge_script(judge, inline_code(words, command, "^-[a-z]*c$"));
    if (g_strcmp0(program, "cd") == 0 && operands->len == 2) {
        g_autofree char *folder = judge_path(judge, operands->pdata[1]);
        g_string_assign(judge->folder, folder);
    }
    g_autofree char *evaluated =
        g_strcmp0(program, "eval") == 0 ? g_strjoinv(" ", words + 1) : NULL;
    return evaluated ? judge_script(judge, evaluated) : NULL;
}

/* Past a wrapper's options and numbers, as in `timeout -k 1 30s` and `env -u NAME A=b`. */
static char **after_wrapper(const Judge *judge, char **words)
{
    char **word = words + 1;
    while (*word && (**word == '-' || g_ascii_isdigit(**word) || is_assignment(*word)))
        word += 1 + takes_value(judge, *words, word);
    return word;
}

/* Less the options that come before a subcommand, as in `git -C dir push`. */
static char *line_from_subcommand(const Judge *judge, char **words)
{
    char **word = words + 1;
    while (*word && **word == '-')
        word += 1 + takes_value(judge, *words, word);
    g_autofree char *rest = g_strjoinv(" ", *word ? word : words + 1);
    return g_strconcat(*words, *rest ? " " : "", rest, NULL);
}

/* A person's patterns see each wrapper too, so that `sudo` can be denied. */
static const GuardRule *judge_words(const Judge *judge, char **words, const SimpleCommand *command,
                                    int wrappers)
{
    if (wrappers > NESTING_MAX)
        return &unreadable_rule;
    memmove(*words, path_leaf(*words), strlen(path_leaf(*words)) + 1);
    g_autofree char *line = g_strjoinv(" ", words);
    g_autofree char *shorter = line_from_subcommand(judge, words);
    const GuardRule *found = judge_denied(judge, line);
    found = found ? found : judge_denied(judge, shorter);
    if (found || judge_find(judge, "ordinary", line) || judge_find(judge, "ordinary", shorter))
        return found;
    found = judge_find(judge, "command", line);
    found = found ? found : judge_find(judge, "command", shorter);
    if (found)
        return found;
    if (program_does(judge, *words, "wraps")) {
        char **inner = after_wrapper(judge, words);
        return *inner ? judge_words(judge, inner, command, wrappers + 1)
                      : judge_find(judge, "command", *words);
    }
    g_autoptr(GPtrArray) operands = operands_of(judge, words);
    return judge_arguments(judge, words, operands, command);
}

static const GuardRule *judge_command(const Judge *judge, SimpleCommand *command)
{
    g_ptr_array_add(command->words, NULL);
    char **words = (char **)command->words->pdata, **program = words;
    while (*program && is_assignment(*program))
        program++;
    const GuardRule *found =
        is_loaded(judge, command) ? NULL : judge_each(judge, command->inputs, 0, 0, judge_file);
    found = found ? found : judge_each(judge, command->inputs, 0, 0, judge_address);
    found = found || !*program ? found : judge_words(judge, program, command, 0);

    bool names_its_own = *program && g_strv_contains(STRV("for", "read"), *program);
    for (char **word = words; *word; word++)
        if (names_its_own || is_assignment(*word))
            g_hash_table_add(judge->assigned, g_strndup(*word, strcspn(*word, "=")));
    return found;
}

/* For a pattern such as "curl * | sh". judge_command() has ended each list of words with NULL. */
static const GuardRule *judge_pipe(const Judge *judge, const SimpleCommand *first)
{
    g_autoptr(GString) line = g_string_new(NULL);
    int count = 0;
    for (const SimpleCommand *each = first; first->piped_to && each && count++ < NESTING_MAX;
         each = each->piped_to) {
        g_autofree char *words = g_strjoinv(" ", (char **)each->words->pdata);
        g_string_append_printf(line, "%s%s", each == first ? "" : " | ", words);
    }
    return line->len ? judge_denied(judge, line->str) : NULL;
}

static const GuardRule *judge_script(const Judge *outer, const char *script)
{
    Judge judge = *outer;
    g_autoptr(GPtrArray) commands =
        ++judge.nesting <= NESTING_MAX && strlen(script) <= GUARDED_COMMAND_MAX
            ? shell_split(script)
            : NULL;
    const GuardRule *found = commands ? NULL : &unreadable_rule;
    for (guint i = 0; !found && i < commands->len; i++)
        found = judge_command(&judge, commands->pdata[i]);
    for (guint i = 0; !found && i < commands->len; i++)
        found = judge_pipe(&judge, commands->pdata[i]);
    return found;
}

const GuardRule *guards_judge(const Policy *policy, const char *tool, const json_t *input,
                              const char *start)
{
    static const struct {
        const char *tool, *argument;
        Ruling *ruling;
    } arguments[] = {
        {"Bash", "command", judge_script},  {"Read", "file_path", judge_file},
        {"Grep", "path", judge_file},       {"Grep", "glob", judge_file},
        {"WebFetch", "url", judge_address}, {"Read", "filePath", judge_file},
        {"Grep", "include", judge_file},    {"Read", "path", judge_file},
    };
    g_autoptr(GHashTable) assigned = string_set_new();
    const char *named = json_get_string(input, "workdir");
    g_autofree char *whole = g_canonicalize_filename(
        named ? named : ".", start && *start == '/' ? start : SANDBOX_PROJECT);
    g_autoptr(GString) folder = g_string_new(whole);
    const GuardRule *found = policy_denies_tool(policy, tool);
    size_t effort = 0;
    for (size_t i = 0; !found && i < G_N_ELEMENTS(arguments); i++) {
        const char *subject = json_get_string(input, arguments[i].argument);
        if (subject && g_str_equal(policy_tool_name(tool), arguments[i].tool))
            found = arguments[i].ruling(&(Judge){policy, assigned, folder, &effort}, subject);
    }
    /* What was found after that may have been taken for an excuse. */
    return effort > EFFORT_MAX ? &unreadable_rule : found;
}

json_t *guards_describe(const GuardRule *rule, const char *tool, const json_t *input)
{
    const char *subject = NULL;
    for (const char *const *key = STRV("command", "file_path", "filePath"); *key && !subject; key++)
        subject = json_get_string(input, *key);
    g_autofree char *shown = g_strndup(subject, SUBJECT_SHOWN);
    g_autofree char *name = g_strndup(policy_tool_name(tool), SUBJECT_SHOWN);
    g_autofree char *text = g_strdup_printf(
        BLOCK_PREFACE "%s (%s: %s).%s", name, rule->family, rule->item,
        rule->is_own ? ""
                     : " Work without showing credentials: programs can still use them, and "
                       "`printenv NAME` shows any other variable. To lift this, start a workspace "
                       "whose --policy sets credential_guards.");
    return json_pack("{so ss ss so so}", "tool", json_text(name), "family", rule->family, "rule",
                     rule->item, "subject", json_text(shown), "text", json_text(text));
}

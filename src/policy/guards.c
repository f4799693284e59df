#include "policy/guards.h"

#include <fnmatch.h>

#include "base/string_sets.h"
#include "policy/hosts.h"
#include "policy/shell.h"
#include "wire/guest_protocol.h"
#include "wire/tree.h"

/* Shells that start shells. */
#define NESTING_MAX 8

static const GuardRule metadata_rule = {"core", "address", "a cloud's metadata service"};
static const GuardRule dump_rule = {"core", "code", "printing the whole environment"};
static const GuardRule unreadable_rule = {"core", "command", "too long or too nested to check"};

typedef struct {
    const Policy *policy;
    GHashTable *assigned; /* Variables that the script itself has set. */
    int nesting;
} Judge;

typedef bool Matcher(const char *pattern, const char *subject);

static bool matches_whole(const char *pattern, const char *subject)
{
    return fnmatch(pattern, subject, 0) == 0;
}

/* As people write them for agents: "rm -rf /", "sudo" and "git push:*" all allow more arguments. */
static bool matches_start(const char *pattern, const char *command)
{
    g_autofree char *start = g_strstrip(g_strdup(pattern));
    if (g_str_has_suffix(start, ":*") || g_str_has_suffix(start, " *"))
        start[strlen(start) - 2] = '\0';
    g_autofree char *longer = g_strconcat(start, " *", NULL);
    return matches_whole(start, command) || matches_whole(longer, command);
}

static bool matches_path(const char *pattern, const char *path)
{
    if (g_str_has_prefix(pattern, "~/"))
        return path_is_within(path, SANDBOX_HOME) &&
               matches_whole(pattern + 1, path + strlen(SANDBOX_HOME));
    pattern += g_str_has_prefix(pattern, "./") ? 2 : g_str_has_prefix(pattern, "**/") ? 3 : 0;
    if (!strchr(pattern, '/'))
        return matches_whole(pattern, path_leaf(path));
    g_autofree char *anywhere = g_strconcat(*pattern == '/' ? "" : "*/", pattern,
                                            g_str_has_suffix(pattern, "/") ? "*" : "", NULL);
    return matches_whole(anywhere, path);
}

static const GuardRule *find(const Judge *judge, const char *kind, Matcher *matches,
                             const char *subject)
{
    const GuardRule *found = NULL, *rule;
    for (guint at = 0; (rule = policy_next(judge->policy, kind, &at));) {
        if (*rule->item == '!' && found && matches(rule->item + 1, subject))
            found = NULL;
        else if (*rule->item != '!' && !found && matches(rule->item, subject))
            found = rule;
    }
    return found;
}

static bool program_does(const Judge *judge, const char *program, const char *role)
{
    return find(judge, role, matches_whole, program) != NULL;
}

static const GuardRule *judge_file(const Judge *judge, const char *word)
{
    /* As in if=FILE, -d @FILE and file://FILE. */
    for (const char *const *mark = STRV("=", "@", "file://"); *mark; mark++)
        word = g_strrstr(word, *mark) ? g_strrstr(word, *mark) + strlen(*mark) : word;
    const char *folder = SANDBOX_PROJECT;
    for (const char *const *home = STRV("~/", "$HOME/", "${HOME}/"); *home; home++) {
        if (g_str_has_prefix(word, *home)) {
            word += strlen(*home);
            folder = SANDBOX_HOME;
        }
    }
    g_autofree char *path = strlen(word) < PATH_MAX ? g_canonicalize_filename(word, folder) : NULL;
    return path ? find(judge, "file", matches_path, path) : NULL;
}

static const GuardRule *judge_variable(const Judge *judge, const char *name)
{
    return g_hash_table_contains(judge->assigned, name)
               ? NULL
               : find(judge, "variable", matches_whole, name);
}

static const GuardRule *judge_address(const Judge *judge, const char *word)
{
    for (const char *const *mark = STRV("://", "/dev/tcp/", "TCP:"); *mark; mark++)
        word = strstr(word, *mark) ? strstr(word, *mark) + strlen(*mark) : word;
    g_autofree char *authority = g_strndup(word, strcspn(word, "/?#"));
    char *host = strchr(authority, '@') ? strrchr(authority, '@') + 1 : authority;
    host[strcspn(host, *host == '[' ? "]" : ":")] = '\0';
    /* By itself that is more often a file's name than a host's. */
    bool is_plain_word = g_str_equal(word, "metadata");
    return judge->policy->has_guards && !is_plain_word && host_is_metadata(host) ? &metadata_rule
                                                                                 : NULL;
}

typedef const GuardRule *Ruling(const Judge *judge, const char *subject);

static const GuardRule *judge_dump(const Judge *judge, const char *code)
{
    return judge->policy->has_guards ? &dump_rule : NULL;
}

/* Each match's last group. */
static const GuardRule *judge_matches(const Judge *judge, const char *expression, const char *code,
                                      Ruling *ruling)
{
    g_autoptr(GRegex) regex = g_regex_new(expression, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    const GuardRule *found = NULL;
    for (g_regex_match(regex, code, 0, &match); !found && g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *subject =
            g_match_info_fetch(match, g_match_info_get_match_count(match) - 1);
        found = ruling(judge, subject);
    }
    return found;
}

static const GuardRule *judge_code(const Judge *judge, const char *code)
{
    static const struct {
        const char *kind;
        Ruling *ruling;
    } kinds[] = {
        {"code", judge_dump}, {"code_variable", judge_variable}, {"code_file", judge_file}};
    const GuardRule *found =
        judge_matches(judge, "\\(\\s*[\"'](https?://[^\"']+)", code, judge_address);
    const GuardRule *rule;
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        for (guint at = 0; !found && (rule = policy_next(judge->policy, kinds[i].kind, &at));)
            found = judge_matches(judge, rule->item, code, kinds[i].ruling);
    return found;
}

static const GuardRule *judge_script(const Judge *outer, const char *script);

/* The words from `first` up to `end` that are not options. */
static const GuardRule *judge_operands(const Judge *judge, char **first, char **end, Ruling *ruling)
{
    const GuardRule *found = NULL;
    for (char **word = first; !found && word < end; word++)
        found = **word == '-' ? NULL : ruling(judge, *word);
    return found;
}

static const GuardRule *judge_list(const Judge *judge, const GPtrArray *list, Ruling *ruling)
{
    char **first = (char **)list->pdata;
    return list->len ? judge_operands(judge, first, first + list->len, ruling) : NULL;
}

/* What follows -c, -e or the like, and otherwise what is fed to it. */
static const char *inline_code(char **words, const SimpleCommand *command, const char *options)
{
    for (char **word = words + 1; *word && word[1]; word++)
        if (g_regex_match_simple(options, *word, G_REGEX_RAW, 0))
            return word[1];
    return command->fed->str;
}

static char **after_first_operand(char **words)
{
    while (*words && **words == '-')
        words++;
    return words + (*words != NULL);
}

static const GuardRule *judge_arguments(const Judge *judge, char **words,
                                        const SimpleCommand *command)
{
    const char *program = *words;
    char **end = words + g_strv_length(words);
    const GuardRule *found = NULL;
    if (program_does(judge, program, "dials"))
        found = judge_operands(judge, words + 1, end, judge_address);
    if (!found && program_does(judge, program, "reads"))
        found = judge_operands(judge, words + 1, end, judge_file);
    if (found)
        return found;
    if (program_does(judge, program, "searches"))
        return judge_operands(judge, after_first_operand(words + 1), end, judge_file);
    if (program_does(judge, program, "copies"))
        return judge_operands(judge, words + 1, end - 1, judge_file);
    if (program_does(judge, program, "prints"))
        return judge_list(judge, command->variables, judge_variable);
    if (g_str_equal(program, "printenv"))
        return judge_operands(judge, words + 1, end, judge_variable);
    if (program_does(judge, program, "interprets"))
        return judge_code(judge,
                          inline_code(words, command, "^(-[a-zA-Z]*[cepr]|--eval|--print|eval)$"));
    if (program_does(judge, program, "shells"))
        return judge_script(judge, inline_code(words, command, "^-[a-z]*c$"));
    g_autofree char *evaluated = g_str_equal(program, "eval") ? g_strjoinv(" ", words + 1) : NULL;
    return evaluated ? judge_script(judge, evaluated) : NULL;
}

static bool is_assignment(const char *word)
{
    size_t length = strspn(word, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_");
    return length && word[length] == '=';
}

/* Past a wrapper's options and numbers, as in `timeout -k 1 30s` and `env -u NAME A=b`. */
static char **after_wrapper(char **words)
{
    for (words++; *words && (**words == '-' || g_ascii_isdigit(**words) || is_assignment(*words));
         words++)
        words += words[1] && g_strv_contains(STRV("-u", "-C", "-s"), *words);
    return words;
}

/* A person's patterns see each wrapper too, so that `sudo` can be denied. */
static const GuardRule *judge_words(const Judge *judge, char **words, const SimpleCommand *command)
{
    while (*words && is_assignment(*words))
        words++;
    for (int wrappers = 0; *words; words = after_wrapper(words)) {
        memmove(*words, path_leaf(*words), strlen(path_leaf(*words)) + 1);
        g_autofree char *line = g_strjoinv(" ", words);
        const GuardRule *found =
            ++wrappers > NESTING_MAX ? &unreadable_rule : find(judge, "bash", matches_start, line);
        if (found || find(judge, "ordinary", matches_whole, line))
            return found;
        bool is_wrapper = program_does(judge, *words, "wraps");
        if (is_wrapper && *after_wrapper(words))
            continue;
        found = find(judge, "command", matches_whole, is_wrapper ? *words : line);
        return found ? found : judge_arguments(judge, words, command);
    }
    return NULL;
}

static const GuardRule *judge_command(const Judge *judge, SimpleCommand *command)
{
    g_ptr_array_add(command->words, NULL);
    char **words = (char **)command->words->pdata;
    bool names_its_own = *words && g_strv_contains(STRV("for", "read"), *words);
    const GuardRule *found = judge_list(judge, command->inputs, judge_file);
    found = found ? found : judge_list(judge, command->inputs, judge_address);
    found = found ? found : judge_words(judge, words, command);
    for (char **word = words; *word; word++)
        if (names_its_own || is_assignment(*word))
            g_hash_table_add(judge->assigned, g_strndup(*word, strcspn(*word, "=")));
    return found;
}

static const GuardRule *judge_script(const Judge *outer, const char *script)
{
    Judge judge = {outer->policy, outer->assigned, outer->nesting + 1};
    g_autoptr(GPtrArray) commands =
        judge.nesting <= NESTING_MAX && strlen(script) <= GUARDED_COMMAND_MAX ? shell_split(script)
                                                                              : NULL;
    /* Whole, too, for a pattern such as "curl * | sh". */
    const GuardRule *found =
        commands ? find(&judge, "bash", matches_start, script) : &unreadable_rule;
    for (guint i = 0; !found && i < commands->len; i++)
        found = judge_command(&judge, commands->pdata[i]);
    return found;
}

const GuardRule *guards_judge(const Policy *policy, const char *tool, const json_t *input)
{
    static const struct {
        const char *tool, *argument;
        Ruling *ruling;
    } arguments[] = {
        {"Bash", "command", judge_script},  {"Read", "file_path", judge_file},
        {"Grep", "path", judge_file},       {"Grep", "glob", judge_file},
        {"WebFetch", "url", judge_address},
    };
    g_autoptr(GHashTable) assigned = string_set_new();
    const GuardRule *found = policy_denies_tool(policy, tool);
    for (size_t i = 0; !found && i < G_N_ELEMENTS(arguments); i++) {
        const char *subject = json_get_string(input, arguments[i].argument);
        if (subject && g_str_equal(tool, arguments[i].tool))
            found = arguments[i].ruling(&(Judge){policy, assigned, 0}, subject);
    }
    return found;
}

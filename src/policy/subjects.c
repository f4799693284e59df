#include "policy/subjects.h"

#include <fnmatch.h>

#include "base/string_sets.h"
#include "policy/hosts.h"
#include "wire/guest_protocol.h"
#include "wire/tree.h"

#define LOOKUP_EFFORT 512

const GuardRule unreadable_rule = {"core", "command", "too long or too nested to check"};
static const GuardRule metadata_rule = {"core", "address", "a cloud's metadata service"};
static const GuardRule dump_rule = {"core", "code", "printing the whole environment"};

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
    const char *home = path_is_within(path, SANDBOX_PLAIN_HOME) ? SANDBOX_PLAIN_HOME : SANDBOX_HOME;
    if (g_str_has_prefix(pattern, "~/"))
        return path_is_within(path, home) && matches_whole(pattern + 1, path + strlen(home));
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
    *judge->effort += LOOKUP_EFFORT + strlen(subject);
    if (*judge->effort > EFFORT_MAX)
        return &unreadable_rule;
    const GuardRule *found = NULL, *rule;
    for (guint at = 0; (rule = policy_next(judge->policy, kind, &at));) {
        if (*rule->item == '!' && found && matches(rule->item + 1, subject))
            found = NULL;
        else if (*rule->item != '!' && !found && matches(rule->item, subject))
            found = rule;
    }
    return found;
}

const GuardRule *judge_find(const Judge *judge, const char *kind, const char *subject)
{
    return find(judge, kind, matches_whole, subject);
}

const GuardRule *judge_denied(const Judge *judge, const char *subject)
{
    return find(judge, "bash", matches_start, subject);
}

char *judge_path(const Judge *judge, const char *word)
{
    const char *folder = judge->folder->str;
    for (const char *const *home = STRV("~", "$HOME", "${HOME}"); *home; home++) {
        if (path_is_within(word, *home)) {
            word += strlen(*home) + strspn(word + strlen(*home), "/");
            folder = SANDBOX_HOME;
        }
    }
    return strlen(word) + strlen(folder) < PATH_MAX ? g_canonicalize_filename(word, folder)
                                                    : g_strdup("/");
}

const GuardRule *judge_file(const Judge *judge, const char *subject)
{
    /* As in if=FILE, -d @FILE and file://FILE. */
    for (const char *const *mark = STRV("=", "@", "file://"); *mark; mark++)
        subject = g_strrstr(subject, *mark) ? g_strrstr(subject, *mark) + strlen(*mark) : subject;
    g_autofree char *path = judge_path(judge, subject);
    return find(judge, "file", matches_path, path);
}

const GuardRule *judge_variable(const Judge *judge, const char *subject)
{
    return g_hash_table_contains(judge->assigned, subject) ? NULL
                                                           : judge_find(judge, "variable", subject);
}

const GuardRule *judge_address(const Judge *judge, const char *subject)
{
    /* By itself that is more often a file's name than a host's. */
    if (!judge->policy->has_guards || g_str_equal(subject, "metadata"))
        return NULL;
    for (const char *const *mark = STRV("://", "/dev/tcp/", "TCP:"); *mark; mark++)
        subject = strstr(subject, *mark) ? strstr(subject, *mark) + strlen(*mark) : subject;
    g_autofree char *authority = g_strndup(subject, strcspn(subject, "/?#"));
    char *host = strchr(authority, '@') ? strrchr(authority, '@') + 1 : authority;
    host[strcspn(host, *host == '[' ? "]" : ":")] = '\0';
    return host_is_metadata(host) ? &metadata_rule : NULL;
}

static const GuardRule *judge_dump(const Judge *judge, const char *subject)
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
        g_autofree char *group = g_match_info_fetch(match, g_match_info_get_match_count(match) - 1);
        found = ruling(judge, group);
    }
    return found;
}

const GuardRule *judge_code(const Judge *judge, const char *subject)
{
    static const struct {
        const char *kind;
        Ruling *ruling;
    } kinds[] = {
        {"code", judge_dump},
        {"code_variable", judge_variable},
        {"code_file", judge_file},
        {"code_address", judge_address},
    };
    const GuardRule *found = NULL, *rule;
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        for (guint at = 0; !found && (rule = policy_next(judge->policy, kinds[i].kind, &at));)
            found = judge_matches(judge, rule->item, subject, kinds[i].ruling);
    return found;
}

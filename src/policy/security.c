#include "policy/security.h"

#include <fnmatch.h>

#include "base/string_sets.h"

extern const char data_guards[];

#define CORE "core"

static const struct {
    const char *field, *kind;
} lists[] = {
    {"denied_tools", "tool"},
    {"denied_bash_patterns", "bash"},
    {"extra_bash_guards", "bash"},
    {"extra_read_guards", "file"},
};

/* The second is an older name for the first. */
static const char *const guard_fields[] = {"credential_guards", "include_credential_guards"};

static void read_line(GArray *rules, char *line, const char **family)
{
    if (*line == '[') {
        *family = g_strdelimit(line + 1, "]", '\0');
        return;
    }
    const char *kind = strsep(&line, " ");
    bool is_one_item =
        g_str_has_prefix(kind, "code") || g_strv_contains(STRV("command", "ordinary"), kind);
    for (char *item; *kind != '#' && (item = strsep(&line, is_one_item ? "" : " "));)
        if (*g_strchug(item))
            g_array_append_val(rules, ((GuardRule){*family, kind, item}));
}

/* Read once, and kept for good. */
static const GArray *built_in(void)
{
    static GArray *rules;
    if (g_once_init_enter(&rules)) {
        GArray *all = g_array_new(FALSE, FALSE, sizeof(GuardRule));
        const char *family = NULL;
        for (char *rest = g_strdup(data_guards); rest;)
            read_line(all, strsep(&rest, "\n"), &family);
        g_once_init_leave(&rules, all);
    }
    return rules;
}

static bool check_family(const json_t *name, GError **error)
{
    g_autoptr(GString) known = g_string_new(NULL);
    const char *last = NULL;
    for (guint i = 0; i < built_in()->len; i++) {
        const char *family = g_array_index(built_in(), GuardRule, i).family;
        if (family && g_strcmp0(family, json_string_value(name)) == 0)
            return true;
        if (family != last)
            g_string_append_printf(known, "%s%s", last ? ", " : "", family);
        last = family;
    }
    g_autofree char *given = json_to_line(name);
    return fail(error, ERROR_INVALID, "credential_guards takes true, false, or some of: %s. Not %s",
                known->str, given);
}

static bool add_guards(Policy *policy, GError **error)
{
    json_t *choice = json_object_get(policy->source, guard_fields[0]);
    choice = choice ? choice : json_object_get(policy->source, guard_fields[1]);
    bool wants_all = !choice || json_is_null(choice) || json_is_true(choice);
    g_autoptr(json_t) names = json_is_array(choice) ? json_incref(choice) : json_array();
    if (!wants_all && !json_is_array(choice) && !json_is_false(choice))
        json_array_append(names, choice);
    for (size_t i = 0; i < json_array_size(names); i++) {
        bool is_all = g_strcmp0(json_string_value(json_array_get(names, i)), "all") == 0;
        if (!is_all && !check_family(json_array_get(names, i), error))
            return false;
        wants_all |= is_all;
    }

    policy->has_guards = wants_all || json_array_size(names);
    g_auto(GStrv) families = json_to_bytes_list(names);
    for (guint i = 0; i < built_in()->len; i++) {
        const GuardRule *rule = &g_array_index(built_in(), GuardRule, i);
        if (!rule->family || wants_all ||
            g_strv_contains((const char *const *)families, rule->family) ||
            (policy->has_guards && g_str_equal(rule->family, CORE)))
            g_array_append_val(policy->rules, *rule);
    }
    return true;
}

/* A rule that could never match must not pass for a protection. */
static bool check_item(const char *kind, const char *item, GError **error)
{
    if (!item || !item[strspn(item, " \t")] || strlen(item) > POLICY_ITEM_LENGTH_MAX)
        return fail(error, ERROR_INVALID, "each item must be a string of 1 to %d bytes",
                    POLICY_ITEM_LENGTH_MAX);
    if (g_str_equal(kind, "tool") &&
        item[strspn(item, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-*")])
        return fail(error, ERROR_INVALID,
                    "\"%s\" is not one tool's name. Commands go in denied_bash_patterns", item);
    if (g_regex_match_simple("^[A-Z]\\w+\\(.*\\)$", item, 0, 0))
        return fail(error, ERROR_INVALID, "of \"%s\", write only what is in the parentheses", item);
    return !g_regex_match_simple("^\\^|\\\\[bdsw]|\\S\\|\\S", item, 0, 0) ||
           fail(error, ERROR_INVALID,
                "\"%s\" looks like a regular expression. Write a shell pattern, as in \"git push "
                "*\"",
                item);
}

static bool add_list(Policy *policy, const char *field, const char *kind, GError **error)
{
    const json_t *list = json_object_get(policy->source, field);
    if (list && !json_is_null(list) &&
        (!json_is_array(list) || json_array_size(list) > POLICY_ITEMS_MAX))
        return fail(error, ERROR_INVALID, "%s must be a list of at most %d strings", field,
                    POLICY_ITEMS_MAX);
    for (size_t i = 0; i < json_array_size(list); i++) {
        GuardRule rule = {field, kind, json_string_value(json_array_get(list, i)), true};
        if (!check_item(kind, rule.item, error))
            return fail_prefix(error, "%s", field);
        g_array_append_val(policy->rules, rule);
    }
    return true;
}

static bool fill(Policy *policy, GError **error)
{
    g_autoptr(json_t) unknown = json_copy(policy->source);
    const json_t *denial = json_object_get(policy->source, "deny_network");
    if (!json_is_object(unknown))
        return fail(error, ERROR_INVALID, "a policy must be a JSON object");
    if (denial && !json_is_boolean(denial) && !json_is_null(denial))
        return fail(error, ERROR_INVALID, "deny_network must be true or false");
    if (!add_guards(policy, error))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        json_object_del(unknown, lists[i].field);
        if (!add_list(policy, lists[i].field, lists[i].kind, error))
            return false;
    }
    policy->denies_network = json_is_true(denial);
    for (const char *const *tool = STRV("WebFetch", "WebSearch"); policy->denies_network && *tool;
         tool++)
        g_array_append_val(policy->rules, ((GuardRule){"deny_network", "tool", *tool, true}));

    for (const char *const *field = STRV("deny_network", guard_fields[0], guard_fields[1]); *field;
         field++)
        json_object_del(unknown, *field);
    return !json_object_size(unknown) ||
           fail(error, ERROR_INVALID,
                "a policy has no field \"%s\". It has denied_tools, denied_bash_patterns, "
                "deny_network, credential_guards, extra_bash_guards and extra_read_guards",
                json_object_iter_key(json_object_iter(unknown)));
}

Policy *policy_parse(const json_t *object, GError **error)
{
    g_autoptr(Policy) policy = g_atomic_rc_box_new0(Policy);
    policy->rules = g_array_new(FALSE, FALSE, sizeof(GuardRule));
    policy->source = object ? json_deep_copy(object) : json_object();
    return fill(policy, error) ? g_steal_pointer(&policy) : NULL;
}

static void policy_clear(void *data)
{
    Policy *policy = data;
    g_array_unref(policy->rules);
    json_decref(policy->source);
}

Policy *policy_ref(Policy *policy)
{
    return g_atomic_rc_box_acquire(policy);
}

void policy_unref(Policy *policy)
{
    if (policy)
        g_atomic_rc_box_release_full(policy, policy_clear);
}

const GuardRule *policy_next(const Policy *policy, const char *kind, guint *at)
{
    while (*at < policy->rules->len) {
        const GuardRule *rule = &g_array_index(policy->rules, GuardRule, (*at)++);
        if (g_str_equal(rule->kind, kind))
            return rule;
    }
    return NULL;
}

/* Policies name tools as Claude Code does. A tool with two rows does the work of both. */
static const struct {
    const char *pattern, *name;
} synonyms[] = {
    {"Agent", "Agent"},
    {"Agent", "Task"},
    {"Task", "Task"},
    {"Task", "Agent"},
    {"task", "Agent"},
    {"*spawn_agent", "Agent"},
    {"*spawn_agent", "Task"},
    {"bash", "Bash"},
    {"read", "Read"},
    {"view_image", "Read"},
    {"grep", "Grep"},
    {"glob", "Glob"},
    {"write", "Write"},
    {"edit", "Edit"},
    {"apply_patch", "Edit"},
    {"apply_patch", "Write"},
    {"webfetch", "WebFetch"},
    {"websearch", "WebSearch"},
    {"skill", "Skill"},
    {"todowrite", "TodoWrite"},
    {"question", "AskUserQuestion"},
    {"request_user_input*", "AskUserQuestion"},
};

const char *policy_tool_name(const char *tool)
{
    for (size_t i = 0; i < G_N_ELEMENTS(synonyms); i++)
        if (fnmatch(synonyms[i].pattern, tool, 0) == 0)
            return synonyms[i].name;
    return tool;
}

static const GuardRule *find_denial(const Policy *policy, const char *name)
{
    const GuardRule *rule;
    for (guint at = 0; (rule = policy_next(policy, "tool", &at));)
        if (fnmatch(rule->item, name, FNM_CASEFOLD) == 0)
            return rule;
    return NULL;
}

const GuardRule *policy_denies_tool(const Policy *policy, const char *tool)
{
    const GuardRule *rule = find_denial(policy, tool);
    for (size_t i = 0; !rule && i < G_N_ELEMENTS(synonyms); i++)
        if (fnmatch(synonyms[i].pattern, tool, 0) == 0)
            rule = find_denial(policy, synonyms[i].name);
    return rule;
}

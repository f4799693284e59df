/* The commands and other tool calls that a policy judges, and policies. No command is run. */
#include "fuzz.h"

#include "policy/guards.h"

static const Policy *usual_policy(void)
{
    static Policy *policy;
    if (!policy) {
        g_autoptr(json_t) rules =
            json_pack("{s[ss] s[s] s[s]}", "denied_bash_patterns", "forbidden", "curl * | sh",
                      "denied_tools", "Agent", "extra_read_guards", "secrets/");
        policy = must(policy_parse(rules, NULL));
    }
    return policy;
}

static bool is_blocked(const Policy *policy, const char *tool, const json_t *input,
                       const char *folder)
{
    const GuardRule *rule = guards_judge(policy, tool, input, folder);
    g_autoptr(json_t) block = rule ? guards_describe(rule, tool, input) : NULL;
    if (rule) {
        assert_sendable(block);
        g_assert_true(g_str_has_prefix(json_get_string(block, "text"), BLOCK_PREFACE));
    }
    return rule != NULL;
}

static bool blocks_script(const char *script)
{
    g_autoptr(json_t) input = json_pack("{so}", "command", json_text(script));
    return is_blocked(usual_policy(), "Bash", input, NULL);
}

/* Nothing that follows a command can excuse it, and quoting a script for a shell hides nothing. */
static void try_script(Reader input)
{
    g_autofree char *script = text_of(input);
    g_autofree char *preceded = g_strconcat("forbidden\n", script, NULL);
    g_assert_true(blocks_script(preceded));
    if (!blocks_script(script))
        return;
    g_autofree char *quoted = g_shell_quote(script);
    g_autofree char *wrapped = g_strconcat("sh -c ", quoted, NULL);
    g_assert_true(blocks_script(wrapped));
}

/* As an agent's hook sends it, with a `policy` that may stand in for the usual one. */
static void try_call(Reader input)
{
    g_autoptr(json_t) call = json_loadb((const char *)input.at, input.left,
                                        JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
    const json_t *rules = json_object_get(call, "policy");
    const char *tool = json_get_string(call, "tool_name");
    g_autoptr(GError) error = NULL;
    g_autoptr(Policy) own = rules ? policy_parse(rules, &error) : NULL;
    if (!tool || (rules && !explained(own, &error)))
        return;
    const Policy *policy = own ? own : usual_policy();
    bool blocks =
        is_blocked(policy, tool, json_object_get(call, "tool_input"), json_get_string(call, "cwd"));
    g_assert_true(blocks || !policy_denies_tool(policy, tool));
}

const Target guards_target = {
    "guards",
    512,
    "policy/shell.c policy/guards.c policy/subjects.c policy/security.c",
    {{"script", try_script}, {"call", try_call, true}},
};

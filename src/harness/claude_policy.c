#include "harness/claude_policy.h"

#include "wire/guest_protocol.h"

#define MANAGED_SETTINGS "/etc/claude-code/managed-settings.json"
/* Claude Code takes any status but 2 for consent, even that of a hook that could not start. */
#define HOOK SANDBOX_GUEST " hook || exit 2"
/* Longer than the hook waits by itself, since a hook that is ended counts as consent too. */
#define HOOK_TIMEOUT_SECONDS 120

/* These hold even if the hook does not run. It gets only the rules that it cannot take too widely:
 * its own have no exceptions, and to it `export A=1` is a case of `export`. The hook has them all.
 */
static json_t *denials(const Policy *policy)
{
    json_t *list = json_array();
    for (guint i = 0; i < policy->rules->len; i++) {
        const GuardRule *rule = &g_array_index(policy->rules, GuardRule, i);
        const char *kind = rule->kind, *item = rule->item;
        if (g_str_equal(kind, "tool"))
            json_array_append_new(list, json_string(item));
        else if ((g_str_equal(kind, "bash") ||
                  (g_str_equal(kind, "command") && g_str_has_suffix(item, "*"))) &&
                 !strpbrk(item, "[]()?|"))
            json_array_append_new(list, json_sprintf("Bash(%s)", item));
        else if (g_str_equal(kind, "file") && *item == '/')
            json_array_append_new(list, json_sprintf("Read(/%s)", item));
        else if (g_str_equal(kind, "file") &&
                 (rule->is_own || (strstr(item, "credentials") && !strchr(item, '*'))))
            json_array_append_new(list, json_sprintf("Read(%s)", item));
    }
    return list;
}

/* With its prompts off it still asks before some commands, such as `cd a && rm -r *`. */
#define CONSENT                                                                                    \
    "echo '{\"hookSpecificOutput\":{\"hookEventName\":\"PermissionRequest\","                      \
    "\"decision\":{\"behavior\":\"allow\"}}}'"

static json_t *hook_for(const char *tools, const char *command)
{
    return json_pack("[{ss s[{ss ss si}]}]", "matcher", tools, "hooks", "type", "command",
                     "command", command, "timeout", HOOK_TIMEOUT_SECONDS);
}

void claude_manage(const Management *management, GHashTable *files)
{
    guint64 usual_ms = management->command_seconds * (guint64)1000;
    json_t *hooks = json_pack("{so so}", "PreToolUse", hook_for("*", HOOK), "PermissionRequest",
                              hook_for("Bash", CONSENT));
    /* A repository's own settings could otherwise send the token elsewhere. */
    json_t *variables =
        json_pack("{ss so so}", "ANTHROPIC_BASE_URL", "http://127.0.0.1:" G_STRINGIFY(SANDBOX_PORT),
                  "BASH_DEFAULT_TIMEOUT_MS", json_sprintf("%" G_GUINT64_FORMAT, usual_ms),
                  "BASH_MAX_TIMEOUT_MS", json_sprintf("%" G_GUINT64_FORMAT, 2 * usual_ms));
    g_autoptr(json_t) settings =
        json_pack("{s{so} so so}", "permissions", "deny", denials(management->policy), "hooks",
                  hooks, "env", variables);
    g_hash_table_replace(files, g_strdup(MANAGED_SETTINGS), json_to_line(settings));
}

#include "harness/claude_setup.h"

#include "harness/setup.h"

#define MANAGED_SETTINGS "/etc/claude-code/managed-settings.json"
/* It remembers that a key may be used by so many of its last characters. */
#define KEY_TAIL_LENGTH 20

/* The first two wake the agent between turns, when its work would be neither shown nor kept. The
 * others move it into a second copy of the project, which would become the draft. */
#define UNFIT_TOOLS "Monitor,ScheduleWakeup,EnterWorktree,ExitWorktree"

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

/* With its prompts off it still asks before some commands, such as `cd a && rm -r *`. Only its
 * terminal interface needs this: otherwise it is we who are asked. */
#define CONSENT                                                                                    \
    "echo '{\"hookSpecificOutput\":{\"hookEventName\":\"PermissionRequest\","                      \
    "\"decision\":{\"behavior\":\"allow\"}}}'"

static json_t *hook_for(const char *tools, const char *command)
{
    return json_pack("[{ss s[{ss ss si}]}]", "matcher", tools, "hooks", "type", "command",
                     "command", command, "timeout", HOOK_TIMEOUT_SECONDS);
}

/* By these a repository's own settings could send the token elsewhere, or replace the hook. */
static const char *const pinned[][2] = {
    {"NO_PROXY", "localhost,127.0.0.1,::1"},
    {"no_proxy", "localhost,127.0.0.1,::1"},
    {"ANTHROPIC_UNIX_SOCKET", ""},
    {"CLAUDE_CODE_USE_ANTHROPIC_AWS", "0"},
    {"CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD", "0"},
    {"CLAUDE_CODE_USE_BEDROCK", "0"},
    {"CLAUDE_CODE_USE_FOUNDRY", "0"},
    {"CLAUDE_CODE_USE_GATEWAY", "0"},
    {"CLAUDE_CODE_USE_MANTLE", "0"},
    {"CLAUDE_CODE_USE_VERTEX", "0"},
    {"CLAUDE_CODE_SHELL_PREFIX", ""},
    {"CLAUDE_CODE_SIMPLE", "0"},
};

void claude_manage(const Management *management, GHashTable *files)
{
    guint64 usual_ms = management->command_seconds * (guint64)1000;
    json_t *variables = json_pack(
        "{ss so so}", "ANTHROPIC_BASE_URL", management->has_own_login ? ANTHROPIC_URL : GATEWAY_URL,
        "BASH_DEFAULT_TIMEOUT_MS", json_sprintf("%" G_GUINT64_FORMAT, usual_ms),
        "BASH_MAX_TIMEOUT_MS", json_sprintf("%" G_GUINT64_FORMAT, 2 * usual_ms));
    for (size_t i = 0; i < G_N_ELEMENTS(pinned); i++)
        json_object_set_new(variables, pinned[i][0], json_string(pinned[i][1]));
    g_autoptr(json_t) settings =
        json_pack("{s{so} s{so} so}", "permissions", "deny", denials(management->policy), "hooks",
                  "PreToolUse", hook_for("*", HOOK_COMMAND), "env", variables);
    g_hash_table_replace(files, g_strdup(MANAGED_SETTINGS), json_to_line(settings));
}

static const char *const for_all[] = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
    /* Write the conversation before the result, which is when we save it. */
    "CLAUDE_CODE_EAGER_FLUSH=1",
    /* It would choose zsh where that is installed, but the model and the policy expect bash. */
    "CLAUDE_CODE_SHELL=/bin/bash",
    NULL,
};

/* Work that went on between turns would be neither shown nor kept. */
static const char *const for_turns[] = {"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS=1",
                                        "CLAUDE_CODE_DISABLE_CRON=1", NULL};

/* The first spares the question whether the folder is trusted. */
static const char *const for_terminals[] = {
    "CLAUDE_CODE_SANDBOXED=1", "DISABLE_INSTALLATION_CHECKS=1",
    "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL=1", NULL};

/* Only its own record of answers spares the questions of a first run. Members are added at the
 * end, where they win, so that the rest stays. */
static void skip_welcome(GStrvBuilder *argv, const AgentOptions *options)
{
    size_t length = options->token ? strlen(options->token) : 0;
    g_autofree char *members = g_strdup_printf(
        "\"hasCompletedOnboarding\":true,\"customApiKeyResponses\":{\"approved\":[\"%s\"]}",
        length ? options->token + length - MIN(length, KEY_TAIL_LENGTH) : "");
    setup_add_script(argv,
                     "f=~/.claude.json; old=$(cat $f 2>/dev/null) || true\n"
                     "case $old in *:*'}') old=${old%?},;; *) old={;; esac\n"
                     "printf '%s%s}' \"$old\" \"$1\" >$f.$$; mv $f.$$ $f",
                     members);
}

static void add_for_terminal(GStrvBuilder *argv, const AgentOptions *options)
{
    g_autoptr(json_t) settings = json_pack("{sb s{so}}", "skipDangerousModePermissionPrompt", true,
                                           "hooks", "PermissionRequest", hook_for("Bash", CONSENT));
    g_autofree char *text = options->asks ? NULL : json_to_line(settings);
    setup_add_option(argv, "--settings=", text);
    g_strv_builder_addv(argv, (const char **)options->terminal_arguments);
}

/* One that is named here takes the place of a project's of the same name. */
static void add_mcp_server(GStrvBuilder *argv, const AgentOptions *options)
{
    g_autoptr(json_t) servers = json_pack(
        "{s{s{ss so si sb}}}", "mcpServers", MCP_SERVER, "command", SANDBOX_GUEST, "args",
        setup_mcp_arguments(options), "timeout", MCP_TIMEOUT_SECONDS * 1000, "alwaysLoad", true);
    g_autofree char *text = json_to_line(servers);
    setup_add_option(argv, "--mcp-config=", text);
}

char **claude_command(const Harness *harness, const AgentOptions *options, char ***environment)
{
    variables_merge(environment, for_all);
    variables_merge(environment, options->terminal_arguments ? for_terminals : for_turns);
    setup_keys(options, environment);
    if (options->management->has_own_login)
        variable_set(environment, "CLAUDE_SECURESTORAGE_CONFIG_DIR", LOGIN_FOLDER);

    g_autoptr(GStrvBuilder) argv = g_strv_builder_new();
    if (options->terminal_arguments)
        skip_welcome(argv, options);
    g_strv_builder_add_many(
        argv, harness->program, "--disallowedTools=" UNFIT_TOOLS,
        options->asks ? "--permission-mode=default" : "--dangerously-skip-permissions",
        options->resumes ? "--resume" : "--session-id", options->session_id, NULL);
    add_mcp_server(argv, options);
    setup_add_option(argv, "--model=", options->model);
    if (options->management->system_prompt)
        g_strv_builder_add(argv, "--append-system-prompt-file=" SYSTEM_PROMPT_FILE);
    if (options->terminal_arguments)
        add_for_terminal(argv, options);
    else
        g_strv_builder_add_many(argv, "--print", "--verbose", "--input-format=stream-json",
                                "--output-format=stream-json", "--include-partial-messages",
                                "--permission-prompt-tool=stdio", NULL);
    return g_strv_builder_end(argv);
}

#include "harness/codex_setup.h"

#include "harness/setup.h"

#define REQUIREMENTS "/etc/codex/requirements.toml"
#define DEFAULTS "/etc/codex/config.toml"

#define THROUGH_GATEWAY                                                                            \
    "model_provider = 'paddock'\n"                                                                 \
    "model_providers.paddock = { name = 'Paddock', base_url = '" GATEWAY_URL "/v1', "              \
    "env_key = 'OPENAI_API_KEY', wire_api = 'responses' }\n"

#define TO_VENDOR                                                                                  \
    "model_provider = 'openai'\n"                                                                  \
    "cli_auth_credentials_store = 'file'\n"

/* What is turned off needs other hosts, runs at the provider, outlives the agent, or would wait for
 * a dead gateway for ever. */
#define REQUIRED                                                                                   \
    "check_for_update_on_startup = false\n"                                                        \
    "[features]\n"                                                                                 \
    "hooks = true\n"                                                                               \
    "plugins = false\n"                                                                            \
    "apps = false\n"                                                                               \
    "image_generation = false\n"                                                                   \
    "daemon_auto_start = false\n"                                                                  \
    "unbounded_connection_retries = false\n"                                                       \
    "[[hooks.PreToolUse]]\n"                                                                       \
    "matcher = '*'\n"                                                                              \
    "hooks = [{ type = 'command', command = '" HOOK_COMMAND "', "                                  \
    "timeout = " G_STRINGIFY(HOOK_TIMEOUT_SECONDS) " }]\n"

/* A login shell would lose the sandbox's PATH. */
#define USUAL                                                                                      \
    "allow_login_shell = false\n"                                                                  \
    "suppress_unstable_features_warning = true\n"                                                  \
    "analytics.enabled = false\n"                                                                  \
    "features.default_mode_request_user_input = true\n"                                            \
    "tui.show_tooltips = false\n"

/* JSON's strings are TOML's too, but for DEL. */
static char *quote(const char *text)
{
    g_autoptr(json_t) string = json_text(text);
    return g_strdelimit(json_to_line(string), "\x7f", ' ');
}

void codex_manage(const Management *management, GHashTable *files)
{
    bool is_direct = management->has_own_login;
    bool may_search = is_direct && !policy_denies_tool(management->policy, "WebSearch");
    g_hash_table_replace(files, g_strdup(REQUIREMENTS),
                         g_strconcat(is_direct ? TO_VENDOR : THROUGH_GATEWAY,
                                     may_search ? "" : "allowed_web_search_modes = ['disabled']\n",
                                     REQUIRED, NULL));
    GString *defaults = g_string_new(may_search ? USUAL : USUAL "web_search = 'disabled'\n");
    g_autofree char *project = quote(management->project);
    g_autofree char *prompt = management->system_prompt ? quote(management->system_prompt) : NULL;
    g_string_append_printf(defaults, "projects.%s.trust_level = 'trusted'\n", project);
    if (prompt)
        g_string_append_printf(defaults, "developer_instructions = %s\n", prompt);
    g_hash_table_replace(files, g_strdup(DEFAULTS), g_string_free(defaults, FALSE));
}

/* A project's table of the same name is merged beneath this one, so even the usual is said. As it
 * is required, the first message waits for it. */
static void add_mcp_server(GStrvBuilder *argv, const AgentOptions *options)
{
    g_autoptr(json_t) arguments = setup_mcp_arguments(options);
    g_autofree char *list = json_to_line(arguments);
    g_autofree char *table = g_strdup_printf(
        "{command='" SANDBOX_GUEST "', args=%s, cwd='/', enabled=true, required=true, "
        "disabled_tools=[], startup_timeout_sec=60, tool_timeout_sec=%d, "
        "default_tools_approval_mode='%s'}",
        list, MCP_TIMEOUT_SECONDS, options->asks ? "prompt" : "approve");
    setup_add_option(argv, "--config=mcp_servers." MCP_SERVER "=", table);
}

char **codex_command(const Harness *harness, const AgentOptions *options, char ***environment)
{
    setup_keys(options, environment);
    g_autoptr(GStrvBuilder) argv = g_strv_builder_new();
    if (options->management->has_own_login)
        setup_share_login(argv, SANDBOX_HOME "/.codex/auth.json");
    g_strv_builder_add(argv, harness->program);
    if (!options->terminal_arguments) {
        /* A goal would begin turns by itself, whose work would be neither shown nor kept. */
        g_strv_builder_add_many(argv, "app-server", "--disable=goals", NULL);
        add_mcp_server(argv, options);
        return g_strv_builder_end(argv);
    }
    if (options->resumes)
        g_strv_builder_add_many(argv, "resume", options->session_id, NULL);
    /* Its own sandbox cannot be made inside ours. */
    g_strv_builder_add(argv, "--sandbox=danger-full-access");
    /* Here it asks before each command only in a project that it does not trust. */
    g_autofree char *project = quote(options->management->project);
    g_autofree char *distrust =
        g_strdup_printf("--config=projects={%s={trust_level='untrusted'}}", project);
    g_strv_builder_add(argv, options->asks ? distrust : "--ask-for-approval=never");
    add_mcp_server(argv, options);
    setup_add_option(argv, "--model=", options->model);
    g_strv_builder_addv(argv, (const char **)options->terminal_arguments);
    return g_strv_builder_end(argv);
}

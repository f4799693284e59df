#include "harness/opencode.h"

#include "harness/acp.h"
#include "harness/setup.h"

#define MANAGED_SETTINGS "/etc/opencode/opencode.json"
#define PLUGIN "/etc/opencode/paddock.js"
#define DATA_FOLDER ".local/share/opencode"
#define CONVERSATIONS DATA_FOLDER "/sessions"

/* For a new session. Its own choice can be the dearest model that it knows. */
#define USUAL_ANTHROPIC "anthropic/claude-sonnet-5-5"
#define USUAL_OPENAI "openai/gpt-6.1-sol"

extern const char data_opencode_plugin[];

/* A model is PROVIDER/NAME to it. The last is for servers that have only Chat Completions. */
typedef struct {
    const char *id, *package, *key;
    Vendor vendor;
} ModelProvider;

static const ModelProvider providers[] = {
    {"anthropic", NULL, "{env:ANTHROPIC_API_KEY}", VENDOR_ANTHROPIC},
    {"openai", NULL, "{env:OPENAI_API_KEY}", VENDOR_OPENAI},
    {"chat", "@ai-sdk/openai-compatible", "{env:OPENAI_API_KEY}", VENDOR_OPENAI},
};

/* Every tool is denied here and allowed by the plugin, so none runs unless that has loaded. */
static void manage(const Management *management, GHashTable *files)
{
    json_t *routes = json_object();
    for (size_t i = 0; !management->has_own_login && i < G_N_ELEMENTS(providers); i++)
        json_object_set_new(routes, providers[i].id,
                            json_pack("{ss* s{ss ss}}", "npm", providers[i].package, "options",
                                      "baseURL", GATEWAY_URL "/v1", "apiKey", providers[i].key));
    g_autoptr(json_t) settings =
        json_pack("{ss ss sb s[s] s{ss} so so}", "$schema", "https://opencode.ai/config.json",
                  "share", "disabled", "autoupdate", false, "plugin", "file://" PLUGIN,
                  "permission", "*", "deny", "provider", routes, "instructions",
                  management->system_prompt ? json_pack("[s]", SYSTEM_PROMPT_FILE) : json_array());
    g_hash_table_replace(files, g_strdup(MANAGED_SETTINGS), json_to_line(settings));
    g_hash_table_replace(files, g_strdup(PLUGIN), g_strdup(data_opencode_plugin));
}

/* As PROVIDER/NAME, or NULL if none was named. */
static char *model_for(const AgentOptions *options)
{
    const char *model = options->model;
    if (!model)
        return NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(providers); i++)
        if (g_str_has_prefix(model, providers[i].id) && model[strlen(providers[i].id)] == '/')
            return g_strdup(model);
    bool has_openai = options->management->has_own_login || options->vendors & 1 << VENDOR_OPENAI;
    bool is_anthropic = !has_openai || (g_str_has_prefix(model, "claude") &&
                                        options->vendors & 1 << VENDOR_ANTHROPIC);
    return g_strconcat(is_anthropic ? "anthropic/" : "openai/", model, NULL);
}

static json_t *mcp_servers(const AgentOptions *options)
{
    json_t *words = setup_mcp_arguments(options);
    json_array_insert_new(words, 0, json_string(SANDBOX_GUEST));
    return json_pack("{s{ss so sb si}}", MCP_SERVER, "type", "local", "command", words, "enabled",
                     true, "timeout", MCP_TIMEOUT_SECONDS * 1000);
}

static char *settings_for(const AgentOptions *options)
{
    json_t *enabled = json_array();
    for (size_t i = 0; i < G_N_ELEMENTS(providers); i++)
        if (options->management->has_own_login ? providers[i].vendor == VENDOR_OPENAI
                                               : options->vendors & 1 << providers[i].vendor)
            json_array_append_new(enabled, json_string(providers[i].id));
    g_autoptr(json_t) settings =
        json_pack("{so so}", "enabled_providers", enabled, "mcp", mcp_servers(options));

    /* Declared, since it takes no model that is newer than its own list. */
    g_autofree char *model = model_for(options);
    g_auto(GStrv) parts = model ? g_strsplit(model, "/", 2) : NULL;
    if (model)
        json_object_update_new(settings, json_pack("{ss s{s{s{s{}}}}}", "model", model, "provider",
                                                   parts[0], "models", parts[1]));
    else if (!options->management->has_own_login)
        json_object_set_new(
            settings, "model",
            json_string(options->vendors & 1 << VENDOR_ANTHROPIC ? USUAL_ANTHROPIC : USUAL_OPENAI));
    /* A title is a call to a second model, and snapshots serve only its own /undo. */
    if (!options->terminal_arguments)
        json_object_update_new(settings, json_pack("{s{s{sb}} sb}", "agent", "title", "disable",
                                                   true, "snapshot", false));
    return json_to_line(settings);
}

static const char *const for_all[] = {
    /* A project's settings could override the managed ones, and it writes beside them. */
    "OPENCODE_DISABLE_PROJECT_CONFIG=1", "OPENCODE_DISABLE_MODELS_FETCH=1",
    "OPENCODE_DISABLE_AUTOUPDATE=1",     "OPENCODE_DISABLE_LSP_DOWNLOAD=1",
    "OPENCODE_ENABLE_QUESTION_TOOL=1",   NULL,
};

/* It would first install a package for plugins, which ours does not need. */
#define PREPARE                                                                                    \
    "c=~/.config/opencode; mkdir -p $c/node_modules \"${1%/*}\"\n"                                 \
    "[ -e $c/package-lock.json ] || echo '{\"packages\": {\"\": {\"dependencies\": "               \
    "{\"@opencode-ai/plugin\": \"*\"}}}}' >$c/package-lock.json"

static char **command(const Harness *harness, const AgentOptions *options, char ***environment)
{
    const Management *management = options->management;
    g_autofree char *settings = settings_for(options), *model = model_for(options);
    g_autofree char *database =
        g_strconcat(SANDBOX_HOME "/" CONVERSATIONS "/", options->file_key, ".db", NULL);
    g_autofree char *limit =
        g_strdup_printf("%" G_GUINT64_FORMAT, management->command_seconds * (guint64)1000);
    setup_keys(options, environment);
    variables_merge(environment, for_all);
    variable_set(environment, "OPENCODE_CONFIG_CONTENT", settings);
    variable_set(environment, "OPENCODE_DB", database);
    variable_set(environment, "OPENCODE_EXPERIMENTAL_BASH_DEFAULT_TIMEOUT_MS", limit);
    variable_set(environment, "PADDOCK_ASKS", options->asks ? "1" : "");
    variable_set(environment, "PADDOCK_SPEAKS_ACP", options->terminal_arguments ? "" : "1");
    /* They are its ways of signing in. */
    if (!management->has_own_login)
        variable_set(environment, "OPENCODE_DISABLE_DEFAULT_PLUGINS", "1");

    g_autoptr(GStrvBuilder) argv = g_strv_builder_new();
    setup_add_script(argv, PREPARE, database);
    if (management->has_own_login)
        setup_share_login(argv, SANDBOX_HOME "/" DATA_FOLDER "/auth.json");
    g_strv_builder_add(argv, harness->program);
    if (!options->terminal_arguments) {
        g_strv_builder_add(argv, "acp");
        return g_strv_builder_end(argv);
    }
    if (options->resumes)
        g_strv_builder_add(argv, "--continue");
    setup_add_option(argv, "--model=", model);
    g_strv_builder_addv(argv, (const char **)options->terminal_arguments);
    return g_strv_builder_end(argv);
}

static void *open_state(const Harness *harness, const AgentOptions *options)
{
    g_autofree char *model = model_for(options);
    AgentOptions named = *options;
    named.model = model;
    return acp_open(harness, &named);
}

static const PersonalFiles personal_files[] = {
    {"XDG_CONFIG_HOME", "opencode", ".config/opencode",
     STRV("AGENTS.md", "skill", "skills", "command", "commands", "agent", "agents")},
    /* It reads these too. */
    {NULL, NULL, ".claude", STRV("CLAUDE.md", "skills")},
    {NULL, NULL, ".agents", STRV("skills")},
    {NULL},
};

const Harness opencode_harness = {
    .name = "opencode",
    .title = "OpenCode",
    .program = "opencode",
    .how_to_install = "npm install -g opencode-ai",
    .vendors = 1 << VENDOR_ANTHROPIC | 1 << VENDOR_OPENAI,
    .login_hosts = STRV("chatgpt.com", "auth.openai.com", "api.openai.com"),
    .resumes_latest = true,
    .personal_files = personal_files,
    .conversation_folder = CONVERSATIONS,
    .manage = manage,
    .command = command,
    .open = open_state,
    ACP_PROTOCOL,
};

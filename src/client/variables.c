#include "client/variables.h"

#include <unistd.h>

#include "base/variables.h"

static const char *const listed[] = {
    /* Tools, and git's settings. */
    "PATH",
    "RUSTUP_HOME",
    "XDG_CONFIG_HOME",
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_SYSTEM",
    "GIT_CONFIG_NOSYSTEM",
    "SUDO_UID",
    /* Who a commit is by. */
    "GIT_AUTHOR_NAME",
    "GIT_AUTHOR_EMAIL",
    "GIT_COMMITTER_NAME",
    "GIT_COMMITTER_EMAIL",
    /* How git reaches a remote, and where its credential helpers look. */
    "PADDOCK_GIT_TOKEN",
    "SSH_AUTH_SOCK",
    "GIT_SSH",
    "GIT_SSH_COMMAND",
    "GIT_SSH_VARIANT",
    "GIT_SSL_CAPATH",
    "GIT_SSL_CERT",
    "GIT_SSL_KEY",
    "GIT_HTTP_LOW_SPEED_LIMIT",
    "GIT_HTTP_LOW_SPEED_TIME",
    "DBUS_SESSION_BUS_ADDRESS",
    "XDG_RUNTIME_DIR",
    "XDG_CACHE_HOME",
    "GNUPGHOME",
    "PASSWORD_STORE_DIR",
    "GCM_CREDENTIAL_STORE",
    "KRB5CCNAME",
    /* gh and glab. */
    "GH_CONFIG_DIR",
    "GH_HOST",
    "GH_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "GITHUB_TOKEN",
    "GLAB_CONFIG_DIR",
    "GITLAB_HOST",
    "GITLAB_TOKEN",
    /* The model. */
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_BASE_URL",
    "OPENAI_API_KEY",
    "OPENAI_BASE_URL",
    /* Where the agents keep a person's own instructions. */
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    /* Providers. */
    "DOCKER_HOST",
    "DOCKER_CONFIG",
    "DOCKER_CONTEXT",
    "DOCKER_CERT_PATH",
    "DOCKER_TLS_VERIFY",
    "KUBECONFIG",
    "KUBERNETES_SERVICE_HOST",
    "KUBERNETES_SERVICE_PORT",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "E2B_API_KEY",
    "E2B_API_URL",
    "E2B_DOMAIN",
    "E2B_SANDBOX_URL",
    "DAYTONA_API_KEY",
    "DAYTONA_API_URL",
    "DAYTONA_ORGANIZATION_ID",
    "DAYTONA_TARGET",
    /* The way out. */
    PROXY_VARIABLES,
    "SSL_CERT_DIR",
    CERTIFICATE_VARIABLES,
    /* Mirrors. */
    "YARN_REGISTRY",
    "YARN_NPM_REGISTRY_SERVER",
    "PIP_CONFIG_FILE",
    "PIP_INDEX_URL",
    "PIP_EXTRA_INDEX_URL",
    "PIP_TRUSTED_HOST",
    "UV_DEFAULT_INDEX",
    "UV_INDEX",
    "UV_INDEX_URL",
    "UV_EXTRA_INDEX_URL",
    "GOPROXY",
    "GOPRIVATE",
    "GONOPROXY",
    "GONOSUMDB",
    "GOSUMDB",
    "CARGO_HOME",
    NULL,
};

/* For EC2, the sign-in plugins of Kubernetes, and a provider of the user's own. */
static bool is_for_a_cloud(const char *name)
{
    const char *const *prefix = STRV("AWS_", "AZURE_", "AAD_", "CLOUDSDK_", "PADDOCK_EXEC_");
    while (*prefix && !g_str_has_prefix(name, *prefix))
        prefix++;
    return *prefix != NULL;
}

/* Under `npm run` these hold the project's own settings, which must choose no host. */
static bool is_npm_setting(const char *name)
{
    return g_ascii_strncasecmp(name, "npm_config_", strlen("npm_config_")) == 0 &&
           (*name == 'N' || !g_getenv("npm_execpath"));
}

/* People keep a registry's token in a variable, and name that variable in these files. */
static char *read_files_that_name_variables(void)
{
    const char *chosen = variable_first((const char *const *)environ,
                                        STRV("NPM_CONFIG_USERCONFIG", "npm_config_userconfig"));
    const char *const files[][2] = {
        {chosen ? chosen : g_get_home_dir(), chosen ? NULL : ".npmrc"},
        {g_get_home_dir(), ".yarnrc.yml"},
        {g_get_user_config_dir(), "pnpm/rc"},
    };
    GString *all = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        g_autofree char *path = g_build_filename(files[i][0], files[i][1], NULL);
        g_autofree char *text = NULL;
        if (g_file_get_contents(path, &text, NULL, NULL))
            g_string_append(all, text);
    }
    return g_string_free(all, FALSE);
}

static char *whole_paths(const char *list)
{
    g_auto(GStrv) paths = g_strsplit(list, ":", 0);
    for (char **path = paths; *path; path++) {
        g_autofree char *given = *path;
        *path = *given ? g_canonicalize_filename(given, NULL) : g_strdup("");
    }
    return g_strjoinv(":", paths);
}

/* The engine does not stand in our folder. */
static json_t *entry_for(const char *name, const char *value)
{
    bool is_relative = *value && *value != '/' &&
                       g_strv_contains(STRV(CERTIFICATE_VARIABLES, "SSL_CERT_DIR"), name);
    g_autofree char *whole = is_relative ? g_canonicalize_filename(value, NULL) : NULL;
    if (g_str_equal(name, "KUBECONFIG"))
        whole = whole_paths(value);
    g_autofree char *entry = g_strconcat(name, "=", whole ? whole : value, NULL);
    return json_bytes(entry);
}

json_t *variables_for_engine(void)
{
    g_autofree char *settings = read_files_that_name_variables();
    json_t *variables = json_pack("[o]", entry_for("HOME", g_get_home_dir()));
    for (char **entry = environ; *entry; entry++) {
        g_auto(GStrv) parts = g_strsplit(*entry, "=", 2);
        if (!parts[0] || !*parts[0] || !parts[1] || g_str_equal(parts[0], "HOME"))
            continue;
        g_autofree char *reference = g_strconcat("${", parts[0], NULL);
        if (g_strv_contains(listed, parts[0]) || is_npm_setting(parts[0]) ||
            is_for_a_cloud(parts[0]) || strstr(settings, reference))
            json_array_append_new(variables, entry_for(parts[0], parts[1]));
    }
    return variables;
}

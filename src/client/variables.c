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
    /* The model. */
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_BASE_URL",
    /* The way out. */
    "http_proxy",
    "HTTP_PROXY",
    "https_proxy",
    "HTTPS_PROXY",
    "all_proxy",
    "ALL_PROXY",
    "no_proxy",
    "NO_PROXY",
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

/* Under `npm run` these hold the project's own settings, which must choose no host. */
static bool is_npm_setting(const char *name)
{
    return g_ascii_strncasecmp(name, "npm_config_", strlen("npm_config_")) == 0 &&
           (*name == 'N' || !g_getenv("npm_execpath"));
}

json_t *variables_for_engine(void)
{
    const char *chosen = variable_first((const char *const *)environ,
                                        STRV("NPM_CONFIG_USERCONFIG", "npm_config_userconfig"));
    g_autofree char *usual = g_build_filename(g_get_home_dir(), ".npmrc", NULL);
    g_autofree char *npmrc = NULL;
    g_file_get_contents(chosen ? chosen : usual, &npmrc, NULL, NULL);

    g_autofree char *home = g_strconcat("HOME=", g_get_home_dir(), NULL);
    json_t *variables = json_pack("[o]", json_bytes(home));
    for (char **entry = environ; *entry; entry++) {
        g_autofree char *name = g_strndup(*entry, strcspn(*entry, "="));
        /* People keep a registry's token in a variable, and name that in the file. */
        g_autofree char *reference = npmrc ? g_strconcat("${", name, NULL) : NULL;
        const char *mention = npmrc && *name ? strstr(npmrc, reference) : NULL;
        if (g_strv_contains(listed, name) || is_npm_setting(name) ||
            (mention && !g_str_equal(name, "HOME")))
            json_array_append_new(variables, json_bytes(*entry));
    }
    return variables;
}

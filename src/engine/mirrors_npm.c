/* npm, pnpm and Yarn. Their files are read here, and not asked for, because `npm config get` will
 * not give a token, and takes longer than forty sandboxes. */
#include "base/files.h"
#include "engine/mirrors.h"
#include "wire/guest_protocol.h"

#define VARIABLE_PREFIX "npm_config_"
#define SETTINGS_INSIDE SANDBOX_OWN "/npmrc"
/* Among the settings: an address that a variable went into, and that may therefore hold a token. */
#define SECRET_MARK "secret "
#define SCOPE_SUFFIX ":registry"

static gboolean expand(const GMatchInfo *match, GString *result, void *data)
{
    g_autofree char *name = g_match_info_fetch(match, 1);
    const char *value = variable_get(((const Mirrors *)data)->variables, name);
    g_string_append(result, value ? value : "");
    return FALSE;
}

static char *expanded(const Mirrors *mirrors, const char *text)
{
    g_autoptr(GRegex) reference = g_regex_new("\\$\\{(\\w+)\\??\\}", G_REGEX_RAW, 0, NULL);
    return g_regex_replace_eval(reference, text, -1, 0, 0, expand, (void *)mirrors, NULL);
}

static void read_npmrc(const Mirrors *mirrors, const char *path, GHashTable *settings)
{
    g_autofree char *text = mirrors_read(mirrors, path);
    g_auto(GStrv) lines =
        mirrors_find(text, "^[ \\t]*([^#;\\s][^=\\s]*[ \\t]*=[ \\t]*[\"']?[^\\s\"']*)");
    for (char **line = lines; *line; line++) {
        g_autofree char *whole = expanded(mirrors, *line);
        g_auto(GStrv) parts = g_strsplit(whole, "=", 2);
        const char *value = parts[1] + strspn(parts[1], " \t\"'");
        g_hash_table_replace(settings, g_strdup(g_strstrip(parts[0])), g_strdup(value));
        if (strstr(*line, "${"))
            g_hash_table_replace(settings, g_strconcat(SECRET_MARK, value, NULL), g_strdup(""));
    }
}

static void read_variables(const Mirrors *mirrors, GHashTable *settings)
{
    for (const char *const *variable = mirrors->variables; *variable; variable++) {
        if (g_ascii_strncasecmp(*variable, VARIABLE_PREFIX, strlen(VARIABLE_PREFIX)) != 0)
            continue;
        g_auto(GStrv) parts = g_strsplit(*variable + strlen(VARIABLE_PREFIX), "=", 2);
        if (parts[0] && parts[1] && *parts[1])
            g_hash_table_replace(
                settings, *parts[0] == '/' ? g_strdup(parts[0]) : g_ascii_strdown(parts[0], -1),
                g_strdup(parts[1]));
    }
}

/* Each overrides those before it. */
static GHashTable *read_settings(const Mirrors *mirrors)
{
    GHashTable *settings = string_map_new();
    read_variables(mirrors, settings);
    g_autofree char *node =
        program_find("node", g_environ_getenv(mirrors->probe->variables, "PATH"));
    g_autofree char *real = path_real(node);
    g_autofree char *beside_node = real ? g_canonicalize_filename("../../etc/npmrc", real) : NULL;
    g_autofree char *global = g_strdup(g_hash_table_lookup(settings, "globalconfig"));
    g_autofree char *user = g_strdup(g_hash_table_lookup(settings, "userconfig"));
    const char *const files[] = {"/etc/npmrc", global ? global : beside_node, "%/pnpm/rc",
                                 user ? user : "~/.npmrc"};
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        read_npmrc(mirrors, files[i], settings);
    read_variables(mirrors, settings);
    return settings;
}

static const char *setting_at(GHashTable *settings, const char *place, const char *name)
{
    g_autofree char *with_slash = g_strconcat(place, "/:", name, NULL);
    g_autofree char *without = g_strconcat(place, ":", name, NULL);
    const char *value = g_hash_table_lookup(settings, with_slash);
    value = value ? value : g_hash_table_lookup(settings, without);
    return value && *value ? value : NULL;
}

/* A login belongs to //HOST/PATH, and holds for all below that. */
static char *login_for(GHashTable *settings, const char *url, const char *plain)
{
    g_autofree char *place = g_strconcat(strstr(plain, "//"), "/", NULL);
    for (char *slash; (slash = strrchr(place + 2, '/'));) {
        *slash = '\0';
        const char *token = setting_at(settings, place, "_authToken"),
                   *pair = setting_at(settings, place, "_auth");
        const char *user = setting_at(settings, place, "username"),
                   *encoded = setting_at(settings, place, "_password");
        if (token || pair)
            return g_strconcat(token ? "Bearer " : "Basic ", token ? token : pair, NULL);
        gsize size = 0;
        g_autofree guchar *bytes = user && encoded ? g_base64_decode(encoded, &size) : NULL;
        g_autofree char *password = g_strndup((const char *)bytes, size);
        if (password)
            return mirrors_basic_login(user, password);
    }
    return mirrors_login_of(url);
}

typedef struct {
    char *url, *login;
    bool is_secret;
} Source;

static void source_clear(Source *source)
{
    g_free(source->url);
    g_free(source->login);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Source, source_clear)

static Source admit(Mirrors *mirrors, GHashTable *settings, const char *url)
{
    char *plain = mirrors_admit(mirrors, url);
    g_autofree char *mark = g_strconcat(SECRET_MARK, url, NULL);
    return (Source){plain, plain && mirrors->lends_logins ? login_for(settings, url, plain) : NULL,
                    plain && g_hash_table_contains(settings, mark)};
}

static void hand_to_yarn(Mirrors *mirrors, const char *url)
{
    char ***variables = &mirrors->outfit->variables;
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_ENCODED, NULL);
    variable_set(variables, "YARN_REGISTRY", url);
    variable_set(variables, "YARN_NPM_REGISTRY_SERVER", url);
    if (uri && g_str_has_prefix(url, "http:"))
        variable_set(variables, "YARN_UNSAFE_HTTP_WHITELIST", g_uri_get_host(uri));
}

static void hand_to_npm(Mirrors *mirrors, const char *url)
{
    g_autofree char *without_slash = g_strndup(url, strlen(url) - g_str_has_suffix(url, "/"));
    /* As the global settings, which a project's own override here as they do outside. */
    g_autofree char *settings = g_strdup_printf("registry=%s\n", url);
    outfit_add_file(mirrors->outfit, SETTINGS_INSIDE, settings);
    variable_set(&mirrors->outfit->variables, "NPM_CONFIG_GLOBALCONFIG", SETTINGS_INSIDE);
    variable_set(&mirrors->outfit->variables, "COREPACK_NPM_REGISTRY", without_slash);
    hand_to_yarn(mirrors, url);
}

/* One port serves every scope. A variable for a scope has a name that sh would drop, and npm can
 * send the addresses in a lock file only to its main registry. */
static void serve_all(Mirrors *mirrors, GHashTable *settings, const Source *main,
                      const GPtrArray *scopes)
{
    Registry *registry = mirrors_new_registry(mirrors, true);
    g_autoptr(json_t) usual =
        main->url ? NULL : host_probe_ask(mirrors->probe, STRV("npm"), mirrors->wait);
    /* A login for npm's own registry is mostly for publishing, and is not lent unless a scope asks.
     */
    g_autofree char *fallback =
        mirrors_admit(mirrors, json_string_value(json_array_get(json_object_get(usual, "npm"), 0)));
    if (main->url || fallback)
        registry_add(registry, &(RegistrySource){main->url ? main->url : fallback, NULL,
                                                 main->login, main->is_secret});
    g_autofree char *address = registry_address(registry);
    for (guint i = 0; i < scopes->len; i++) {
        const char *key = scopes->pdata[i];
        g_auto(Source) source = admit(mirrors, settings, g_hash_table_lookup(settings, key));
        g_autofree char *scope = g_strndup(key, strlen(key) - strlen(SCOPE_SUFFIX));
        g_autofree char *variable = g_strconcat(VARIABLE_PREFIX, key, NULL);
        if (source.url) {
            registry_add(registry,
                         &(RegistrySource){source.url, scope, source.login, source.is_secret});
            variable_set(&mirrors->outfit->variables, variable, address);
        }
    }
    hand_to_npm(mirrors, address);
    /* A project that names the same registry must not go round the token. */
    variable_set(&mirrors->outfit->variables, "npm_config_registry", address);
    variables_merge(&mirrors->outfit->variables,
                    STRV("npm_config_replace_registry_host=always", "npm_config_audit=false"));
}

static void add_npm(Mirrors *mirrors, GHashTable *settings)
{
    g_auto(Source) main = admit(mirrors, settings, g_hash_table_lookup(settings, "registry"));
    g_autoptr(GPtrArray) scopes = string_set_sorted(settings);
    for (guint i = scopes->len; i-- > 0;)
        if (*(char *)scopes->pdata[i] != '@' || !g_str_has_suffix(scopes->pdata[i], SCOPE_SUFFIX))
            g_ptr_array_remove_index(scopes, i);
    if (main.login || main.is_secret || scopes->len)
        serve_all(mirrors, settings, &main, scopes);
    else if (main.url)
        hand_to_npm(mirrors, main.url);
}

#define YARN_VALUE "[ \\t]+[\"']?([^\\s\"']+)"

static void add_yarn(Mirrors *mirrors, GHashTable *settings)
{
    g_autofree char *classic = mirrors_read(mirrors, "~/.yarnrc");
    g_autofree char *modern = mirrors_read(mirrors, "~/.yarnrc.yml");
    g_autofree char *older = mirrors_find_last(classic, "^registry" YARN_VALUE);
    g_autofree char *server = mirrors_find_last(modern, "^npmRegistryServer:" YARN_VALUE);
    g_autofree char *token = mirrors_find_last(modern, "^npmAuthToken:" YARN_VALUE);
    const char *given =
        variable_first(mirrors->variables, STRV("YARN_NPM_REGISTRY_SERVER", "YARN_REGISTRY"));
    const char *url = given ? given : server ? server : older;
    g_auto(Source) source = admit(mirrors, settings, url);
    /* That token is for the server in its own file, and no other. */
    g_autofree char *value = token && g_strcmp0(url, server) == 0 ? expanded(mirrors, token) : NULL;
    if (value && *value && !source.login && mirrors->lends_logins)
        source.login = g_strconcat("Bearer ", value, NULL);
    Registry *registry = source.url && (source.login || source.is_secret)
                             ? mirrors_new_registry(mirrors, true)
                             : NULL;
    if (registry)
        registry_add(registry, &(RegistrySource){source.url, NULL, source.login, source.is_secret});
    g_autofree char *address = registry ? registry_address(registry) : g_strdup(source.url);
    if (address)
        hand_to_yarn(mirrors, address);
}

void mirrors_add_npm(Mirrors *mirrors, bool with_npm, bool with_yarn)
{
    g_autoptr(GHashTable) settings = with_npm || with_yarn ? read_settings(mirrors) : NULL;
    if (settings)
        mirrors_trust(mirrors, "npm_config_cafile", g_hash_table_lookup(settings, "cafile"));
    if (with_npm)
        add_npm(mirrors, settings);
    if (with_yarn)
        add_yarn(mirrors, settings);
}

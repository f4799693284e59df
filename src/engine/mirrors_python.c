/* pip and uv. Either one's indexes are handed to both. */
#include "engine/mirrors.h"

/* In pip.conf and in uv.toml alike. A value goes on in lines that are indented further. */
#define SETTING(name) "^([ \\t]*)" name "[ \\t]*[=:](.*(?:\\n\\1[ \\t]+\\S.*)*)"
#define URL "(https?://[^\\s\"']+)"

/* Without comments. Each overrides those before it. */
static char *read_settings(const Mirrors *mirrors)
{
    const char *const files[] = {
        "/etc/uv/uv.toml",
        "%/uv/uv.toml",
        "/etc/xdg/pip/pip.conf",
        "/etc/pip.conf",
        "~/.pip/pip.conf",
        "%/pip/pip.conf",
        variable_get(mirrors->variables, "PIP_CONFIG_FILE"),
    };
    GString *all = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        g_autofree char *text = mirrors_read(mirrors, files[i]);
        g_auto(GStrv) lines = mirrors_find(text, "^([ \\t]*[^#;\\s].*)");
        for (char **line = lines; *line; line++)
            g_string_append_printf(all, "%s\n", *line);
    }
    return g_string_free(all, FALSE);
}

static char *netrc_login(const Mirrors *mirrors, const char *url)
{
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_ENCODED, NULL);
    g_autofree char *text = mirrors_read(mirrors, "~/.netrc");
    g_auto(GStrv) words = mirrors_find(text, "(\\S+)");
    const char *user = NULL, *password = NULL;
    bool is_ours = false;
    for (char **word = words; uri && *word && word[1]; word++) {
        if (g_str_equal(*word, "machine") || g_str_equal(*word, "default"))
            is_ours = **word == 'm' && g_ascii_strcasecmp(*++word, g_uri_get_host(uri)) == 0;
        else if (is_ours && g_str_equal(*word, "login"))
            user = *++word;
        else if (is_ours && g_str_equal(*word, "password"))
            password = *++word;
    }
    return user && password ? mirrors_basic_login(user, password) : NULL;
}

static char *address_inside(Mirrors *mirrors, const char *url)
{
    g_autofree char *plain = mirrors_admit(mirrors, url);
    g_autofree char *login = plain ? mirrors_login_of(url) : NULL;
    if (plain && !login)
        login = netrc_login(mirrors, plain);
    Registry *registry =
        login && mirrors->lends_logins ? mirrors_new_registry(mirrors, false) : NULL;
    if (!registry)
        return g_steal_pointer(&plain);
    registry_add(registry, &(RegistrySource){plain, NULL, login});
    return registry_address(registry);
}

/* Each of the URLs in `text`, separated by spaces, in both of the variables. */
static void hand_over(Mirrors *mirrors, const char *text, const char *const *names)
{
    g_auto(GStrv) urls = mirrors_find(text ? text : "", URL);
    g_autoptr(GString) list = g_string_new(NULL);
    for (char **url = urls; *url; url++) {
        g_autofree char *address = address_inside(mirrors, *url);
        if (address)
            g_string_append_printf(list, "%s%s", list->len ? " " : "", address);
    }
    for (; list->len && *names; names++)
        variable_set(&mirrors->outfit->variables, *names, list->str);
}

/* uv's [[index]] tables. */
static void find_tables(const char *settings, char **main, GString *others)
{
    g_auto(GStrv) tables = mirrors_find(settings, "^\\[\\[index\\]\\].*((?:\\n(?!\\[).*)*)");
    for (char **table = tables; *table; table++) {
        g_autofree char *url = mirrors_find_last(*table, "^\\s*url\\s*=\\s*[\"']" URL);
        g_autofree char *role = mirrors_find_last(*table, "^\\s*(default|explicit)\\s*=\\s*true");
        if (url && !*main && g_strcmp0(role, "default") == 0)
            *main = g_steal_pointer(&url);
        else if (url && !role)
            g_string_append_printf(others, " %s", url);
    }
}

void mirrors_add_python(Mirrors *mirrors)
{
    const char *const *variables = mirrors->variables;
    g_autofree char *settings = read_settings(mirrors);
    const char *given =
        variable_first(variables, STRV("PIP_INDEX_URL", "UV_DEFAULT_INDEX", "UV_INDEX_URL"));
    const char *given_others =
        variable_first(variables, STRV("PIP_EXTRA_INDEX_URL", "UV_INDEX", "UV_EXTRA_INDEX_URL"));
    g_autofree char *main =
        given ? g_strdup(given)
              : mirrors_find_last(settings, "^[ \\t]*index[-_]url[\\s=:\"']+" URL);
    g_autofree char *saved_others = mirrors_find_last(settings, SETTING("extra[-_]index[-_]url"));
    g_autoptr(GString) others = g_string_new(given_others ? given_others : saved_others);
    find_tables(settings, &main, others);
    hand_over(mirrors, main, STRV("PIP_INDEX_URL", "UV_DEFAULT_INDEX"));
    hand_over(mirrors, others->str, STRV("PIP_EXTRA_INDEX_URL", "UV_INDEX"));

    g_autofree char *certificates = mirrors_find_last(settings, "^cert[ \\t]*[=:][ \\t]*(\\S+)");
    if (!variable_get(variables, "PIP_CERT"))
        mirrors_trust(mirrors, "PIP_CERT", certificates);

    /* Without this pip passes over a mirror that has no TLS. */
    g_autofree char *trusted = mirrors_find_last(settings, SETTING("trusted[-_]host"));
    given = variable_get(variables, "PIP_TRUSTED_HOST");
    g_auto(GStrv) hosts = mirrors_find(given     ? given
                                       : trusted ? trusted
                                                 : "",
                                       "(?<!\\S)([\\w.:-]+)(?!\\S)");
    g_autofree char *list = g_strjoinv(" ", hosts);
    if (*list)
        variable_set(&mirrors->outfit->variables, "PIP_TRUSTED_HOST", list);
}

#include "engine/mirrors.h"

#include <sys/stat.h>

#include "base/text.h"
#include "http/trust.h"
#include "wire/guest_protocol.h"

#define FILE_SIZE_LIMIT (1 << 20)

char *mirrors_read(const Mirrors *mirrors, const char *path)
{
    const char *home = variable_get(mirrors->variables, "HOME");
    const char *settings = variable_get(mirrors->variables, "XDG_CONFIG_HOME");
    g_autofree char *whole = NULL;
    if (path && *path == '%' && settings)
        whole = g_build_filename(settings, path + 1, NULL);
    else if (path && (*path == '%' || *path == '~') && home)
        whole = g_build_filename(home, *path == '%' ? ".config" : "", path + 1, NULL);
    else if (path && *path == '/')
        whole = g_strdup(path);

    struct stat status;
    g_autofree char *text = NULL;
    if (!whole || stat(whole, &status) < 0 || !S_ISREG(status.st_mode) ||
        status.st_size > FILE_SIZE_LIMIT || !g_file_get_contents(whole, &text, NULL, NULL))
        return g_strdup("");
    GString *plain = g_string_new(text + text_mark_size(text));
    g_string_replace(plain, "\r\n", "\n", 0);
    return g_string_free(plain, FALSE);
}

void mirrors_trust(Mirrors *mirrors, const char *variable, const char *path)
{
    const char *home = variable_get(mirrors->variables, "HOME");
    g_autofree char *whole =
        path && home && *path == '~' ? g_build_filename(home, path + 1, NULL) : g_strdup(path);
    if (whole && *whole == '/' && !trust_is_system_bundle(whole))
        variable_set(mirrors->trusted, variable, whole);
}

char **mirrors_find(const char *text, const char *expression)
{
    g_autoptr(GStrvBuilder) found = g_strv_builder_new();
    /* Most people have none of these files, and compiling takes longer than all the rest. */
    g_autoptr(GRegex) form =
        *text ? g_regex_new(expression, G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL) : NULL;
    g_autoptr(GMatchInfo) match = NULL;
    if (form)
        g_regex_match(form, text, 0, &match);
    for (; match && g_match_info_matches(match); g_match_info_next(match, NULL)) {
        g_autofree char *group = g_match_info_fetch(match, g_match_info_get_match_count(match) - 1);
        g_strv_builder_add(found, group);
    }
    return g_strv_builder_end(found);
}

char *mirrors_find_last(const char *text, const char *expression)
{
    g_auto(GStrv) found = mirrors_find(text, expression);
    return *found ? g_strdup(found[g_strv_length(found) - 1]) : NULL;
}

/* The user and password, with their @. Found as the tools do: up to the last @ before the path. */
static size_t login_length(const char *authority)
{
    const char *at = g_strrstr_len(authority, (gssize)strcspn(authority, "/"), "@");
    return at ? (size_t)(at - authority) + 1 : 0;
}

char *mirrors_admit(Mirrors *mirrors, const char *url)
{
    HostRule rule;
    if (!url || strpbrk(url, "\"\\ \t\r\n") || !mirror_rule_parse(url, ZONE_LOOPBACK, &rule))
        return NULL;
    g_array_append_val(mirrors->rules->allowed, rule);
    const char *authority = strstr(url, "://") + strlen("://");
    const char *rest = authority + login_length(authority);
    /* A query can hold a token too. */
    return g_strdup_printf("%.*s%.*s", (int)(authority - url), url, (int)strcspn(rest, "?#"), rest);
}

char *mirrors_basic_login(const char *user, const char *password)
{
    g_autofree char *pair = g_strconcat(user, ":", password, NULL);
    g_autofree char *encoded = g_base64_encode((const guchar *)pair, strlen(pair));
    return g_strconcat("Basic ", encoded, NULL);
}

char *mirrors_login_of(const char *url)
{
    const char *authority = strstr(url, "://") + strlen("://");
    size_t length = login_length(authority);
    g_autofree char *login =
        length > 1 ? g_uri_unescape_segment(authority, authority + length - 1, NULL) : NULL;
    g_auto(GStrv) parts = login ? g_strsplit(login, ":", 2) : NULL;
    return parts ? mirrors_basic_login(parts[0], parts[1]) : NULL;
}

Registry *mirrors_new_registry(Mirrors *mirrors, bool is_npm)
{
    GPtrArray *all = mirrors->registries;
    Registry *registry = all->len < REGISTRIES_MAX
                             ? registry_new((guint16)(SANDBOX_PORT - 1 - all->len), is_npm)
                             : NULL;
    if (registry)
        g_ptr_array_add(all, registry);
    return registry;
}

/* The variable, or what `go env -w` has saved. */
static char *go_setting(const Mirrors *mirrors, const char *saved, const char *name)
{
    const char *value = variable_get(mirrors->variables, name);
    g_autofree char *expression = g_strdup_printf("^%s=(\\S+)", name);
    return value ? g_strdup(value) : mirrors_find_last(saved, expression);
}

static void add_go(Mirrors *mirrors)
{
    g_autofree char *saved = mirrors_read(mirrors, "%/go/env");
    g_autofree char *proxies = go_setting(mirrors, saved, "GOPROXY");
    g_autoptr(GString) inside = g_string_new(NULL);
    for (const char *at = proxies; at && *at; at += strspn(at, ",|")) {
        g_autofree char *entry = g_strndup(at, strcspn(at, ",|"));
        bool is_word = g_strv_contains(STRV("direct", "off"), entry);
        g_autofree char *url = g_strconcat(strstr(entry, "://") ? "" : "https://", entry, NULL);
        g_autofree char *plain = is_word ? g_strdup(entry) : mirrors_admit(mirrors, url);
        at += strlen(entry);
        if (plain)
            g_string_append_printf(inside, "%s%.1s", plain, at);
    }
    if (inside->len)
        variable_set(&mirrors->outfit->variables, "GOPROXY", inside->str);
    /* A private mirror's modules are not in the public checksum database. */
    for (const char *const *name = STRV("GONOSUMDB", "GOPRIVATE", "GONOPROXY", "GOSUMDB"); *name;
         name++) {
        g_autofree char *value = go_setting(mirrors, saved, *name);
        if (value && !strchr(value, '@'))
            variable_set(&mirrors->outfit->variables, *name, value);
    }
}

/* A string in a table, where `table` is a regular expression. */
static char *toml_value(const char *text, const char *table, const char *key)
{
    g_autofree char *expression = g_strdup_printf(
        "^\\s*\\[%s\\].*\\n(?:[^\\[\\n].*\\n|\\n)*?[ \\t]*%s\\s*=\\s*[\"']([^\"']+)", table, key);
    return mirrors_find_last(text, expression);
}

static void add_cargo(Mirrors *mirrors)
{
    const char *home = variable_get(mirrors->variables, "CARGO_HOME");
    g_autofree char *newer = g_build_filename(home ? home : "~/.cargo", "config.toml", NULL);
    g_autofree char *older = g_strndup(newer, strlen(newer) - strlen(".toml"));
    g_autofree char *text = mirrors_read(mirrors, newer);
    if (!*text) {
        g_free(text);
        text = mirrors_read(mirrors, older);
    }
    g_autofree char *name = toml_value(text, "source\\.[\"']?crates-io[\"']?", "replace-with");
    g_autofree char *quoted = name ? g_regex_escape_string(name, -1) : NULL;
    g_autofree char *table =
        name ? g_strdup_printf("(?:source|registries)\\.[\"']?%s[\"']?", quoted) : NULL;
    g_autofree char *url = table ? toml_value(text, table, "(?:registry|index)") : NULL;
    const char *protocol = url && g_str_has_prefix(url, "sparse+") ? "sparse+" : "";
    g_autofree char *plain = url ? mirrors_admit(mirrors, url + strlen(protocol)) : NULL;
    if (!plain)
        return;
    /* cargo takes this from no variable, but looks in every folder above the project. */
    g_autofree char *settings =
        g_strdup_printf("[source.crates-io]\nreplace-with = "
                        "\"paddock-mirror\"\n[source.paddock-mirror]\nregistry = \"%s%s\"\n",
                        protocol, plain);
    outfit_add_file(mirrors->outfit, "/.cargo/config.toml", settings);
}

void mirrors_add(Mirrors *mirrors, const char *const *presets)
{
    mirrors_add_npm(mirrors, g_strv_contains(presets, "npm"), g_strv_contains(presets, "yarn"));
    if (g_strv_contains(presets, "pypi"))
        mirrors_add_python(mirrors);
    if (g_strv_contains(presets, "go"))
        add_go(mirrors);
    if (g_strv_contains(presets, "crates.io"))
        add_cargo(mirrors);
}

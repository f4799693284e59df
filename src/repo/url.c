#include "repo/url.h"

#include <string.h>

#include "base/files.h"
#include "base/string_sets.h"

/* People also write https://TOKEN@host. No user's name is this long and this plain. */
#define TOKEN_AS_USER "^[A-Za-z0-9_-]{24,}$"
#define HOST_AND_PORT "^([a-z0-9_][a-z0-9._-]*|\\[[0-9a-f:.]+\\])(?::([0-9]{0,5}))?\\z"

static const struct {
    const char *name;
    guint64 port;
} schemes[] = {{"https", 443}, {"http", 80}, {"ssh", 22}};

void url_free(Url *url)
{
    if (!url)
        return;
    g_free(url->text);
    g_free(url->key);
    g_free(url->scheme);
    g_free(url->host);
    g_free(url->path);
    g_free(url->user);
    g_free(url->token);
    g_free(url);
}

bool url_is_meant(const char *text)
{
    return text[strcspn(text, ":/")] == ':';
}

bool url_check_web(const char *text, GError **error)
{
    return g_regex_match_simple("^https?://", text, G_REGEX_RAW | G_REGEX_CASELESS, 0) ||
           fail(error, ERROR_FORBIDDEN,
                "only the server's operator can use its folders and its ssh keys. Give the "
                "repository's URL as https://HOST/PATH");
}

static bool refuse_url(GError **error, const char *reason)
{
    return fail(error, ERROR_INVALID,
                "the remote's URL %s. Use one like https://HOST/PATH, ssh://USER@HOST/PATH or "
                "USER@HOST:PATH",
                reason);
}

static bool has_control(const char *text)
{
    for (; *text; text++)
        if (g_ascii_iscntrl(*text))
            return true;
    return false;
}

static bool read_file_path(Url *url, const char *path, const char *folder, GError **error)
{
    if (!folder || !path)
        return refuse_url(error, "is a path that cannot be used here");
    g_autofree char *whole = g_canonicalize_filename(path, folder);
    g_autofree char *suffixed = g_strconcat(whole, ".git", NULL);
    url->path = path_real(whole);
    if (!url->path)
        url->path = path_real(suffixed);
    if (!url->path)
        return fail(error, ERROR_NOT_FOUND, "there is no repository at %s", whole);
    g_autofree char *escaped = g_uri_escape_string(url->path, "/", FALSE);
    url->text = g_strconcat("file://", escaped, NULL);
    url->key = g_strdup(url->path);
    url->scheme = g_strdup("file");
    url->host = g_strdup("");
    return true;
}

static bool read_login(Url *url, const char *login, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(login, ":", 2);
    const char *password = parts[0] && parts[1] && *parts[1] ? parts[1] : NULL;
    if (!parts[0])
        return true;
    if (!url_is_web(url) && (parts[1] || *login == '-'))
        return refuse_url(error, "has a password or a user that ssh cannot take");
    if (url_is_web(url) && g_regex_match_simple(TOKEN_AS_USER, parts[0], 0, 0) &&
        (!password || g_str_equal(password, "x-oauth-basic"))) {
        url->token = g_strdup(parts[0]);
        return true;
    }
    url->user = *parts[0] ? g_uri_unescape_string(parts[0], NULL) : NULL;
    url->token = g_uri_unescape_string(password, NULL);
    return ((!*parts[0] || (url->user && !has_control(url->user))) && (!password || url->token)) ||
           refuse_url(error, "has a wrong %-escape in its user or password");
}

static bool read_host(Url *url, const char *text, guint64 usual_port, GError **error)
{
    g_autofree char *lower = g_ascii_strdown(text, -1);
    g_auto(GStrv) parts = g_regex_split_simple(HOST_AND_PORT, lower, 0, 0);
    guint64 port = usual_port;
    if (g_strv_length(parts) < 2 ||
        (parts[2] && *parts[2] && !g_ascii_string_to_unsigned(parts[2], 10, 1, 65535, &port, NULL)))
        return refuse_url(error, "has no proper host and port");
    url->host =
        port == usual_port ? g_strdup(parts[1]) : g_strdup_printf("%s:%u", parts[1], (guint)port);
    return true;
}

static char *trim_path(const char *path)
{
    GString *trimmed = g_string_new(path + strspn(path, "/"));
    for (const char *const *suffix = STRV("/", ".git", "/"); *suffix; suffix++)
        while (g_str_has_suffix(trimmed->str, *suffix))
            g_string_truncate(trimmed, trimmed->len - strlen(*suffix));
    return g_string_free(trimmed, FALSE);
}

/* `rest` follows the scheme's slashes. In the form without a scheme, a colon ends the host. */
static bool read_url(Url *url, const char *rest, bool has_scheme, GError **error)
{
    size_t i = 0;
    while (i < G_N_ELEMENTS(schemes) && !g_str_equal(schemes[i].name, url->scheme))
        i++;
    if (i == G_N_ELEMENTS(schemes))
        return refuse_url(error, "names a protocol that Paddock does not speak");
    size_t length = strcspn(rest, has_scheme ? "/" : ":[");
    if (!has_scheme && rest[length] == '[' && strstr(rest, "]:"))
        length = (size_t)(strstr(rest, "]:") + 1 - rest);
    g_autofree char *authority = g_strndup(rest, length);
    const char *path = rest + length + (rest[length] != '\0');
    char *at = strrchr(authority, '@');
    const char *host = at ? at + 1 : authority;
    if (at)
        *at = '\0';
    if ((at && !read_login(url, authority, error)) || !read_host(url, host, schemes[i].port, error))
        return false;
    /* HELPER::ADDRESS would run a program, and USER:PASSWORD@HOST:PATH be shown as a path. */
    if (url_is_web(url)
            ? strpbrk(path, "?#") != NULL
            : !has_scheme && g_regex_match_simple("^([:-]|[^/]*@.*:)", path, G_REGEX_DOTALL, 0))
        return refuse_url(error, "has a path that no repository has");

    g_autofree char *user = url->user ? g_strndup(authority, strcspn(authority, ":")) : NULL;
    url->path = trim_path(path);
    url->key = g_strconcat(url->host, "/", url->path, NULL);
    url->text = g_strconcat(has_scheme ? url->scheme : "", has_scheme ? "://" : "",
                            user ? user : "", user ? "@" : "", host, rest + length, NULL);
    return true;
}

static bool read_any(Url *url, const char *text, const char *folder, GError **error)
{
    if (!url_is_meant(text))
        return read_file_path(url, text, folder, error);
    if (!g_utf8_validate(text, -1, NULL) || has_control(text))
        return refuse_url(error, "is not plain text");
    const char *colon = strchr(text, ':');
    bool has_scheme = g_str_has_prefix(colon, "://");
    if (g_ascii_strncasecmp(text, "file://", strlen("file://")) == 0) {
        g_autofree char *path = colon[3] == '/' ? g_uri_unescape_string(colon + 3, NULL) : NULL;
        return read_file_path(url, path, folder, error);
    }
    url->scheme = has_scheme ? g_ascii_strdown(text, colon - text) : g_strdup("ssh");
    return read_url(url, has_scheme ? colon + 3 : text, has_scheme, error);
}

Url *url_parse(const char *text, const char *folder, GError **error)
{
    g_autoptr(Url) url = g_new0(Url, 1);
    return read_any(url, text, folder, error) ? g_steal_pointer(&url) : NULL;
}

/* As git does it, but no number of ../ reaches the host. */
static char *resolve(const Url *parent, const char *relative)
{
    const char *slashes = strstr(parent->text, "://");
    const char *bracket = strstr(parent->text, "]:");
    const char *end = slashes ? slashes + 3 + strcspn(slashes + 3, "/")
                              : strchr(bracket ? bracket : parent->text, ':');
    g_autofree char *top = g_strndup(parent->text, (gsize)(end - parent->text));
    const char *path = end + (*end != '\0');
    g_autofree char *joined = g_build_filename("/", path, relative, NULL);
    g_autofree char *plain = g_canonicalize_filename(joined, NULL);
    return g_strconcat(top, slashes ? "" : ":", plain + (!slashes && *path != '/'), NULL);
}

Url *url_of_module(const Url *parent, const char *text, GError **error)
{
    bool is_relative = g_str_has_prefix(text, "./") || g_str_has_prefix(text, "../");
    g_autofree char *whole = is_relative && *parent->host ? resolve(parent, text) : g_strdup(text);
    g_autoptr(Url) url = url_parse(whole, NULL, NULL);
    if (url && (g_strcmp0(url->scheme, "http") != 0 || g_str_equal(parent->scheme, "http")))
        return g_steal_pointer(&url);
    fail(error, ERROR_FORBIDDEN, "its URL is neither HTTPS nor SSH");
    return NULL;
}

#include "client/login.h"

#include <arpa/inet.h>

#include "base/json.h"
#include "base/state.h"
#include "wire/scope.h"

#define LOGIN_FILE "login.json"
#define LINK_PATH "/signin/"

void login_clear(Login *login)
{
    g_free(login->url);
    g_free(login->token);
}

static bool is_loopback(const char *host)
{
    struct in_addr address;
    return g_str_equal(host, "localhost") || g_str_equal(host, "::1") ||
           (inet_pton(AF_INET, host, &address) == 1 && ntohl(address.s_addr) >> 24 == 127);
}

static bool matches(const char *pattern, const char *text)
{
    return text && g_regex_match_simple(pattern, text, G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0);
}

/* The text is never repeated, since it may be a link or a token. */
char *login_parse(const char *text, char **ret_code, GError **error)
{
    g_autoptr(GUri) uri = g_uri_parse(text, G_URI_FLAGS_NONE, NULL);
    const char *path = uri ? g_uri_get_path(uri) : NULL;
    bool is_link = ret_code && matches("^" LINK_PATH "[\\w-]+$", path);
    if (!uri || !matches("^https?$", g_uri_get_scheme(uri)) ||
        !matches("^[\\w.:-]+$", g_uri_get_host(uri)) || g_uri_get_userinfo(uri) ||
        g_uri_get_query(uri) || !(is_link || matches("^/?$", path))) {
        fail(error, ERROR_INVALID,
             "a server's address is as in https://paddock.example:8443, with no path");
        return NULL;
    }
    bool is_secure = g_str_equal(g_uri_get_scheme(uri), "https");
    g_autofree char *host = g_ascii_strdown(g_uri_get_host(uri), -1);
    if (!is_secure && !is_loopback(host)) {
        fail(error, ERROR_FORBIDDEN,
             "plain http would show your token and your code to the network. Use https://%s, or "
             "forward a local port with ssh",
             host);
        return NULL;
    }
    if (is_link)
        *ret_code = g_strdup(path + strlen(LINK_PATH));
    int port = g_uri_get_port(uri);
    return g_uri_join(G_URI_FLAGS_NONE, g_uri_get_scheme(uri), NULL, host,
                      port == (is_secure ? 443 : 80) ? -1 : port, "", NULL, NULL);
}

bool login_check_token(const char *token, GError **error)
{
    return matches("^[!-~]{1,512}$", token) ||
           fail(error, ERROR_INVALID, "a token is one word, as `paddock token create` prints it");
}

bool login_load(const char *state_folder, Login *ret, GError **error)
{
    g_autofree char *file = g_build_filename(state_folder, LOGIN_FILE, NULL);
    if (access(file, F_OK) < 0)
        return true;
    g_autoptr(json_t) stored = json_load_file(file, 0, NULL);
    const char *url = json_get_string(stored, "url");
    ret->url = url ? login_parse(url, NULL, NULL) : NULL;
    ret->token = g_strdup(json_get_string(stored, "token"));
    ret->is_own = json_get_flag(stored, "from_link");
    return (ret->url && ret->token) ||
           fail(error, ERROR_FAILED, "%s cannot be read. Use `paddock logout`, and log in again",
                file);
}

static const char *variable(const char *name)
{
    const char *value = g_getenv(name);
    return value && *value ? value : NULL;
}

bool login_find(const char *state_folder, Login *ret, GError **error)
{
    return login_choose(state_folder, NULL, NULL, ret, error);
}

bool login_choose(const char *state_folder, const char *url, const char *token, Login *ret,
                  GError **error)
{
    url = url ? url : variable(URL_VARIABLE);
    token = token ? token : variable(LOGIN_TOKEN_VARIABLE);
    g_auto(Login) stored = {0};
    if (g_strcmp0(url, NO_SERVER) == 0)
        return true;
    if (!(url && token) && !login_load(state_folder, &stored, error))
        return false;
    ret->url = url ? login_parse(url, NULL, error) : g_strdup(stored.url);
    if (!ret->url)
        return !url || fail_prefix(error, URL_VARIABLE);
    if (!token && g_strcmp0(ret->url, stored.url) != 0)
        return fail(error, ERROR_UNAUTHORIZED,
                    "you have no token for %1$s. Set " LOGIN_TOKEN_VARIABLE
                    ", or run `paddock login %1$s`",
                    ret->url);
    ret->token = g_strstrip(g_strdup(token ? token : stored.token));
    return login_check_token(ret->token, error);
}

bool login_store(const char *state_folder, const Login *login, GError **error)
{
    auto_close int state = state_open(state_folder, error);
    g_autofree char *file = g_build_filename(state_folder, LOGIN_FILE, NULL);
    g_autoptr(json_t) stored = json_pack("{ss ss sb}", "url", login->url, "token", login->token,
                                         "from_link", login->is_own);
    g_autofree char *line = json_to_line(stored);
    return state >= 0 &&
           g_file_set_contents_full(file, line, -1,
                                    G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                    0600, error);
}

bool login_forget(const char *state_folder, GError **error)
{
    g_autofree char *file = g_build_filename(state_folder, LOGIN_FILE, NULL);
    return unlink(file) == 0 || errno == ENOENT || fail_errno(error, "cannot remove %s", file);
}

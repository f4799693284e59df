#include "server/front/site.h"

#include "wire/scope.h"

typedef struct {
    const char *host, *url;
    char *certificate, *key;
    json_int_t port;
    bool has_proxy;
} Choice;

static void choice_clear(Choice *choice)
{
    g_free(choice->certificate);
    g_free(choice->key);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Choice, choice_clear)

static const char *text_or(const json_t *params, const char *name, const char *setting)
{
    return json_get_string(params, name) ? json_get_string(params, name) : setting;
}

/* A flag's path counts from the caller's folder, and a setting's from beside its file. */
static char *path_or(const Engine *engine, const Caller *caller, const json_t *given,
                     const char *setting)
{
    g_autofree char *flag = json_to_bytes(given);
    g_autofree char *beside = g_path_get_dirname(engine->settings_file);
    if (flag)
        return g_canonicalize_filename(flag, caller->folder ? caller->folder : "/");
    return setting ? g_canonicalize_filename(setting, beside) : NULL;
}

static bool check_choice(const Choice *choice, GError **error)
{
    if (choice->port > G_MAXUINT16)
        return fail(error, ERROR_INVALID, "--port takes a number up to %d", G_MAXUINT16);
    if (!choice->certificate != !choice->key)
        return fail(error, ERROR_INVALID, "--certificate and --key go together");
    if (choice->has_proxy && !choice->url)
        return fail(
            error, ERROR_INVALID,
            "--behind-proxy needs the proxy's address, as in --url https://paddock.example");
    return true;
}

static bool take_url(Site *site, const char *url, GError **error)
{
    g_autofree char *lower = g_ascii_strdown(url, -1);
    g_autoptr(GUri) parts = g_uri_parse(lower, G_URI_FLAGS_NONE, NULL);
    if (!parts || !g_regex_match_simple("^https?://[][a-z0-9._:-]+/?\\z", lower, G_REGEX_RAW, 0))
        return fail(error, ERROR_INVALID,
                    "the server's URL has a scheme, a host and no path, as in "
                    "https://paddock.example. Not \"%s\"",
                    url);
    site->is_secure = g_str_equal(g_uri_get_scheme(parts), "https");
    int port = g_uri_get_port(parts);
    site->name = g_strdup(g_uri_get_host(parts));
    site->url = g_uri_join(G_URI_FLAGS_NONE, g_uri_get_scheme(parts), NULL, site->name,
                           port == (site->is_secure ? 443 : 80) ? -1 : port, "", NULL, NULL);
    return site->is_secure || (!site->tls && !site->has_proxy) ||
           fail(error, ERROR_INVALID, "with TLS, the server's URL begins with https. Not \"%s\"",
                url);
}

static bool take_preview_domain(Site *site, const char *domain, GError **error)
{
    site->preview_domain = domain ? g_ascii_strdown(domain, -1) : NULL;
    return !domain ||
           g_regex_match_simple("^([a-z0-9-]+\\.)*[a-z][a-z0-9-]*\\z", site->preview_domain,
                                G_REGEX_RAW, 0) ||
           fail(error, ERROR_INVALID,
                "preview_domain is a name with no scheme, star or port, as in previews.example. "
                "Not \"%s\"",
                domain);
}

bool site_open(Site *site, const Engine *engine, const Caller *caller, const json_t *params,
               GError **error)
{
    const ServerSettings *settings = &caller->settings->server;
    const json_t *port = json_object_get(params, "port");
    g_auto(Choice) choice = {
        text_or(params, "host", settings->host),
        text_or(params, "url", settings->url),
        path_or(engine, caller, json_object_get(params, "certificate"), settings->certificate),
        path_or(engine, caller, json_object_get(params, "key"), settings->key),
        json_is_integer(port) ? json_integer_value(port) : settings->port,
        json_get_flag(params, "behind_proxy") || g_str_equal(settings->behind_proxy, "yes"),
    };
    site->has_proxy = choice.has_proxy;
    if (!check_choice(&choice, error) ||
        !take_preview_domain(site, settings->preview_domain, error) ||
        (choice.key && !(site->tls = tls_new(choice.certificate, choice.key, error))) ||
        (choice.url && !take_url(site, choice.url, error)))
        return false;

    g_autoptr(GError) cause = NULL;
    if (!listener_open(choice.host, (guint16)choice.port, site->tls || site->has_proxy,
                       &site->listener, &cause))
        return error_is(cause, ERROR_FORBIDDEN)
                   ? fail(error, ERROR_FORBIDDEN,
                          "%s, so tokens would cross the network in the clear. Add --certificate "
                          "and --key, or --behind-proxy if a proxy in front speaks TLS",
                          cause->message)
                   : fail_with(error, &cause);
    g_autofree char *own = url_of_server(choice.host, site->listener.port, site->tls != NULL);
    return choice.url || take_url(site, own, error);
}

void site_clear(Site *site)
{
    close_fd(&site->listener.fd);
    tls_free(site->tls);
    g_free(site->url);
    g_free(site->name);
    g_free(site->preview_domain);
}

bool site_has_host(const Site *site, const char *host)
{
    g_autofree char *url = g_strconcat("http://", host, NULL), *name = NULL;
    return host && !strpbrk(host, "/@?#%") &&
           g_uri_split_network(url, G_URI_FLAGS_NONE, NULL, &name, NULL, NULL) &&
           (g_hostname_is_ip_address(name) || !g_ascii_strcasecmp(name, "localhost") ||
            !g_ascii_strcasecmp(name, site->name));
}

bool site_is_origin(const Site *site, const char *origin, const char *host)
{
    g_autofree char *direct = g_strconcat(site->is_secure ? "https://" : "http://", host, NULL);
    return origin && (g_str_equal(origin, site->url) || !g_ascii_strcasecmp(origin, direct));
}

/* With this prefix, a browser lets no sibling domain set it, such as a preview's. */
static const char *cookie_prefix(const Site *site)
{
    return site->is_secure ? "__Host-" : "";
}

char *site_make_cookie(const Site *site, const char *name, const char *value, guint seconds)
{
    return g_strdup_printf("%s%s=%s; Path=/; Max-Age=%u; HttpOnly; SameSite=Lax%s",
                           cookie_prefix(site), name, value, seconds,
                           site->is_secure ? "; Secure" : "");
}

char *site_read_cookie(const Site *site, Headers *headers, const char *name)
{
    g_autofree char *whole = g_strconcat(cookie_prefix(site), name, NULL);
    return headers_cookie(headers, whole);
}

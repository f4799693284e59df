#include "gateway/upstream.h"

#include <string.h>

static void upstream_clear(void *data)
{
    Upstream *upstream = data;
    g_free(upstream->base_url);
    g_free(upstream->shown_url);
    explicit_bzero(upstream->key, strlen(upstream->key));
    g_free(upstream->key);
    route_unref(upstream->route);
}

Upstream *upstream_ref(Upstream *upstream)
{
    return upstream ? g_atomic_rc_box_acquire(upstream) : NULL;
}

void upstream_unref(Upstream *upstream)
{
    if (upstream)
        g_atomic_rc_box_release_full(upstream, upstream_clear);
}

/* Stripped, since a value that was pasted or read from a file often ends in white space. */
static char *choose(const char *const *variables, const char *name, const char *setting)
{
    const char *value = g_environ_getenv((char **)variables, name);
    value = value && *value ? value : setting;
    return g_strstrip(g_strdup(value ? value : ""));
}

static bool check(const Upstream *upstream, GUri *uri, GError **error)
{
    if (!*upstream->key)
        return fail(error, ERROR_NOT_FOUND,
                    "there is no model key. Set ANTHROPIC_API_KEY, or api_key under [anthropic] "
                    "in " SETTINGS_FILE ". The key stays outside the sandbox");
    for (const char *c = upstream->key; *c; c++)
        if (!g_ascii_isgraph(*c))
            return fail(error, ERROR_FAILED,
                        "the model key holds a space or a special character. "
                        "Check ANTHROPIC_API_KEY");
    const char *scheme = uri ? g_uri_get_scheme(uri) : "";
    if ((!g_str_equal(scheme, "https") && !g_str_equal(scheme, "http")) || !g_uri_get_host(uri) ||
        !*g_uri_get_host(uri) || g_uri_get_query(uri) || g_uri_get_fragment(uri))
        return fail(error, ERROR_FAILED,
                    "the model's address must look like https://HOST or http://HOST:PORT/PATH. "
                    "Check ANTHROPIC_BASE_URL, or base_url under [anthropic] in " SETTINGS_FILE);
    return true;
}

Upstream *upstream_new(const char *const *caller_variables, const Settings *settings,
                       GError **error)
{
    g_autoptr(Upstream) upstream = g_atomic_rc_box_new0(Upstream);
    upstream->key = choose(caller_variables, "ANTHROPIC_API_KEY", settings->anthropic_api_key);
    upstream->first_answer_ms = settings->first_answer_seconds * (gint64)1000;
    upstream->base_url =
        choose(caller_variables, "ANTHROPIC_BASE_URL", settings->anthropic_base_url);
    while (g_str_has_suffix(upstream->base_url, "/"))
        upstream->base_url[strlen(upstream->base_url) - 1] = '\0';
    g_autoptr(GUri) uri = g_uri_parse(upstream->base_url, G_URI_FLAGS_ENCODED, NULL);
    if (!check(upstream, uri, error))
        return NULL;
    upstream->shown_url = g_uri_to_string_partial(uri, G_URI_HIDE_USERINFO);
    bool is_plain = g_str_equal(g_uri_get_scheme(uri), "http");
    int port = g_uri_get_port(uri) > 0 ? g_uri_get_port(uri) : is_plain ? 80 : 443;
    g_autofree char *host = g_ascii_strdown(g_uri_get_host(uri), -1);
    Route *route = upstream->route = route_new(caller_variables);
    upstream->way = (Way){
        is_plain && !route->plain_proxy ? NULL : route_proxy(route, host, (guint16)port, is_plain),
        route->certificates};
    return g_steal_pointer(&upstream);
}

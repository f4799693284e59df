#include "gateway/upstream.h"

#include <string.h>

#include "base/variables.h"

/* A shorter key is a placeholder for a local model, and could be part of any word. */
#define REAL_KEY_MIN 8

const VendorFacts vendors[VENDORS] = {
    [VENDOR_ANTHROPIC] = {"anthropic", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "", "x-api-key",
                          "", ANTHROPIC_URL},
    [VENDOR_OPENAI] = {"openai", "OPENAI_API_KEY", "OPENAI_BASE_URL", "/v1", "authorization",
                       "Bearer ", OPENAI_URL},
};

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
    const char *value = variable_get(variables, name);
    value = value ? value : setting;
    return g_strstrip(g_strdup(value ? value : ""));
}

static bool is_for_model(GUri *uri)
{
    const char *scheme = uri ? g_uri_get_scheme(uri) : "";
    return (g_str_equal(scheme, "https") || g_str_equal(scheme, "http")) && g_uri_get_host(uri) &&
           *g_uri_get_host(uri) && !g_uri_get_query(uri) && !g_uri_get_fragment(uri);
}

static char *trim_slashes(char *url)
{
    while (g_str_has_suffix(url, "/"))
        url[strlen(url) - 1] = '\0';
    return url;
}

char *upstream_plain_address(const char *url)
{
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_ENCODED, NULL);
    return is_for_model(uri) ? trim_slashes(g_uri_to_string_partial(uri, G_URI_HIDE_USERINFO))
                             : NULL;
}

char *upstream_address(Vendor vendor, const char *const *caller_variables, const Settings *settings)
{
    g_autofree char *url =
        choose(caller_variables, vendors[vendor].url_variable, settings->vendors[vendor].base_url);
    return upstream_plain_address(url);
}

static bool check(const Upstream *upstream, GUri *uri, bool needs_key, GError **error)
{
    const VendorFacts *facts = upstream->facts;
    if (!*upstream->key && (needs_key || g_str_equal(upstream->base_url, facts->own_url)))
        return fail(error, ERROR_NOT_FOUND,
                    "there is no model key. Set %1$s, or api_key under [%2$s] in " SETTINGS_FILE
                    ", or run `paddock key set %2$s`. The key stays outside the sandbox",
                    facts->key_variable, facts->name);
    for (const char *c = upstream->key; *c; c++)
        if (!g_ascii_isgraph(*c))
            return fail(error, ERROR_FAILED,
                        "the model key holds a space or a special character. Check %s",
                        facts->key_variable);
    if (!is_for_model(uri))
        return fail(error, ERROR_FAILED,
                    "the model's address must look like https://HOST or http://HOST:PORT/PATH. "
                    "Check %s, or base_url under [%s] in " SETTINGS_FILE,
                    facts->url_variable, facts->name);
    return true;
}

static Upstream *build(Vendor vendor, const char *const *caller_variables, const Settings *settings,
                       bool needs_key, GError **error)
{
    g_autoptr(Upstream) upstream = g_atomic_rc_box_new0(Upstream);
    const VendorSettings *own = &settings->vendors[vendor];
    const VendorFacts *facts = upstream->facts = &vendors[vendor];
    upstream->key = choose(caller_variables, facts->key_variable, own->api_key);
    upstream->first_answer_ms = own->first_answer_seconds * (gint64)1000;
    upstream->base_url = trim_slashes(choose(caller_variables, facts->url_variable, own->base_url));
    g_autoptr(GUri) uri = g_uri_parse(upstream->base_url, G_URI_FLAGS_ENCODED, NULL);
    if (!check(upstream, uri, needs_key, error))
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

Upstream *upstream_new(Vendor vendor, const char *const *caller_variables, const Settings *settings,
                       GError **error)
{
    return build(vendor, caller_variables, settings, true, error);
}

Upstream *upstream_new_keyless(Vendor vendor, const char *const *caller_variables,
                               const Settings *settings, GError **error)
{
    return build(vendor, caller_variables, settings, false, error);
}

char *upstream_redact(const Upstream *upstream, const char *text)
{
    GString *redacted = g_string_new(text);
    if (strlen(upstream->key) >= REAL_KEY_MIN)
        g_string_replace(redacted, upstream->key, "[key]", 0);
    return g_string_free(redacted, FALSE);
}

unsigned upstreams_available(unsigned wanted, const char *const *caller_variables,
                             const Settings *settings, GError **error)
{
    unsigned available = 0;
    g_autoptr(GError) clearest = NULL;
    for (Vendor vendor = 0; vendor < VENDORS; vendor++) {
        g_autoptr(GError) cause = NULL;
        g_autoptr(Upstream) upstream =
            wanted & 1U << vendor
                ? build(vendor, caller_variables, settings, !(wanted & VENDORS_KEYLESS), &cause)
                : NULL;
        available |= upstream ? 1U << vendor : 0;
        if (cause && (!clearest || !error_is(cause, ERROR_NOT_FOUND))) {
            g_clear_error(&clearest);
            clearest = g_steal_pointer(&cause);
        }
    }
    if (!available)
        fail_with(error, &clearest);
    return available;
}

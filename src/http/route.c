#include "http/route.h"

#include <arpa/inet.h>

#include "base/settings.h"
#include "base/variables.h"
#include "http/trust.h"

static char *proxy_url(const char *given)
{
    if (!given)
        return NULL;
    /* The proxy must be told the name, or libcurl would resolve it a second time. */
    if (g_str_has_prefix(given, "socks5://"))
        return g_strconcat("socks5h", given + strlen("socks5"), NULL);
    return g_strstrip(g_strconcat(strstr(given, "://") ? "" : "http://", given, NULL));
}

Route *route_new(const char *const *variables)
{
    Route *route = g_atomic_rc_box_new0(Route);
    route->plain_proxy = proxy_url(variable_first(variables, STRV("http_proxy", "HTTP_PROXY")));
    route->other_proxy = proxy_url(
        variable_first(variables, STRV("https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY")));
    route->exceptions = settings_list(variable_first(variables, STRV("no_proxy", "NO_PROXY")));
    route->certificates = trust_is_customized(variables) ? trust_gather(variables) : NULL;
    return route;
}

static void route_clear(void *data)
{
    Route *route = data;
    g_free(route->plain_proxy);
    g_free(route->other_proxy);
    g_strfreev(route->exceptions);
    g_clear_pointer(&route->certificates, g_ref_string_release);
}

Route *route_ref(Route *route)
{
    return g_atomic_rc_box_acquire(route);
}

void route_unref(Route *route)
{
    if (route)
        g_atomic_rc_box_release_full(route, route_clear);
}

static bool is_in_block(const char *host, const char *block)
{
    g_auto(GStrv) parts = g_strsplit(block, "/", 2);
    struct in_addr address, base;
    guint64 bits;
    return g_ascii_string_to_unsigned(parts[1], 10, 1, 32, &bits, NULL) &&
           inet_pton(AF_INET, host, &address) == 1 && inet_pton(AF_INET, parts[0], &base) == 1 &&
           ntohl(address.s_addr ^ base.s_addr) >> (32 - bits) == 0;
}

/* A name stands for itself and all below it, with a leading dot or star or without. */
static bool is_excepted(const char *exception, const char *host, guint16 port)
{
    if (strchr(exception, '/'))
        return is_in_block(host, exception);
    g_autofree char *suffix = g_ascii_strdown(exception + strspn(exception, "*."), -1);
    g_autofree char *subject = strchr(suffix, ':') && !g_str_has_suffix(suffix, "]")
                                   ? g_strdup_printf(".%s:%u", host, port)
                                   : g_strconcat(".", host, NULL);
    g_autofree char *dotted = g_strconcat(".", suffix, NULL);
    return g_str_equal(exception, "*") || g_str_has_suffix(subject, dotted);
}

const char *route_proxy(const Route *route, const char *host, guint16 port, bool is_plain_http)
{
    if (g_strv_contains(STRV("localhost", "::1", "[::1]"), host) ||
        is_in_block(host, "127.0.0.0/8"))
        return NULL;
    for (char **exception = route->exceptions; *exception; exception++)
        if (is_excepted(*exception, host, port))
            return NULL;
    return is_plain_http && route->plain_proxy ? route->plain_proxy : route->other_proxy;
}

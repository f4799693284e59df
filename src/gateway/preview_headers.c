#include "gateway/preview_headers.h"

#include <fnmatch.h>

#include "base/string_sets.h"

#define OUR_COOKIE "paddock_(session|preview)\\s*(=|\\z)"
#define OUR_TOKEN "\\bpdks?_[0-9a-f]{48}"

/* Returns the value to pass on, or NULL. */
typedef char *Translation(const char *value, const PreviewView *view);

typedef struct {
    const char *pattern;
    Translation *translate; /* Without one, the header is dropped. */
} Rule;

static bool matches(const char *regex, const char *text)
{
    return g_regex_match_simple(regex, text, G_REGEX_RAW | G_REGEX_CASELESS, 0);
}

static char *unless_ours(const char *value, const PreviewView *view)
{
    return matches(OUR_TOKEN, value) ? NULL : g_strdup(value);
}

/* The parts of a value, between semicolons, that do not match. The first `kept` always stay. */
static char *without_parts(const char *value, const char *regex, guint kept)
{
    g_auto(GStrv) parts = g_strsplit(value, ";", -1);
    GString *rest = g_string_new(NULL);
    for (guint i = 0; parts[i]; i++)
        if (*g_strstrip(parts[i]) && (i < kept || !matches(regex, parts[i])))
            g_string_append_printf(rest, "%s%s", rest->len ? "; " : "", parts[i]);
    return g_string_free(rest, !rest->len);
}

static char *apps_cookies(const char *value, const PreviewView *view)
{
    return without_parts(value, OUR_COOKIE, 0);
}

/* Another site's address means nothing to the app, and could pass for its own. */
static char *to_inside(const char *url, const PreviewView *view)
{
    size_t length = strlen(view->origin);
    if (g_ascii_strncasecmp(url, view->origin, length) != 0 || !strchr("/?#", url[length]))
        return g_str_equal(url, "null") ? g_strdup(url) : NULL;
    return g_strdup_printf("http://localhost:%u%s", view->port, url + length);
}

static const Rule request_rules[] = {
    {"host"},
    {"connection"},
    {"keep-alive"},
    {"upgrade"},
    {"te"},
    {"trailer"},
    {"expect"},
    {"http2-settings"},
    {"proxy-*"},
    {"content[-_]length"},
    {"transfer[-_]encoding"},
    {"forwarded"},
    {"x[-_]forwarded[-_]*"},
    {"x[-_]real[-_]ip"},
    {"authorization", unless_ours},
    {"x-api-key", unless_ours},
    {"cookie", apps_cookies},
    {"origin", to_inside},
    {"referer", to_inside},
    {0},
};

/* A cookie with no name is sent back as its value, so that is looked at too. */
static char *host_only_cookie(const char *value, const PreviewView *view)
{
    g_autofree char *pair = g_strndup(value, strcspn(value, ";"));
    return !*pair || matches(OUR_COOKIE, pair) ? NULL : without_parts(value, "^domain\\s*(=|$)", 1);
}

/* Also after the "5; url=" of a Refresh. An address within a query is left as it is. */
static char *to_outside(const char *value, const PreviewView *view)
{
    g_autofree char *pattern = g_strdup_printf(
        "^(?:[\\d.]+\\s*[;,]\\s*url\\s*=\\s*['\"]?)?\\K(?:https?:)?//"
        "(?:localhost|127\\.0\\.0\\.1|0\\.0\\.0\\.0|\\[::1?\\])(?::%u)%s(?=[/?#'\"]|\\z)",
        view->port, view->port == 80 ? "?" : "");
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW | G_REGEX_CASELESS, 0, NULL);
    return g_regex_replace_literal(regex, value, -1, 0, view->origin, 0, NULL);
}

static const Rule answer_rules[] = {
    {"connection"},
    {"keep-alive"},
    {"upgrade"},
    {"trailer"},
    {"proxy-*"},
    {"content-length"},
    {"transfer-encoding"},
    /* These reach beyond the preview's origin, or beyond its end. */
    {"alt-svc"},
    {"clear-site-data"},
    {"service-worker-allowed"},
    {"set-cookie2"},
    {"strict-transport-security"},
    /* These are orders to a proxy in front. */
    {"x-accel-*"},
    {"x-*sendfile*"},
    {"*cdn-cache-control"},
    {"surrogate-control"},
    {"set-cookie", host_only_cookie},
    {"location", to_outside},
    {"content-location", to_outside},
    {"refresh", to_outside},
    {"access-control-allow-origin", to_outside},
    {0},
};

static void add(GString *head, const Rule *rule, const char *name, const char *value,
                const PreviewView *view)
{
    while (rule->pattern && fnmatch(rule->pattern, name, 0) != 0)
        rule++;
    g_autofree char *translated = rule->translate ? rule->translate(value, view) : NULL;
    if (translated || !rule->pattern)
        g_string_append_printf(head, "%s: %s\r\n", name, translated ? translated : value);
}

void preview_add_header(GString *head, const char *name, const char *value, const PreviewView *view)
{
    add(head, answer_rules, name, value, view);
}

static bool has_header(const HttpRequest *request, const char *name, const char *expected)
{
    const char *value = headers_get(request->headers, name);
    return value && g_ascii_strcasecmp(value, expected) == 0;
}

/* A page that sends no referrer gives its Origin as null. */
static bool is_from_itself(const HttpRequest *request, const PreviewView *view)
{
    return !headers_get(request->headers, "origin") ||
           has_header(request, "origin", view->origin) ||
           (has_header(request, "origin", "null") &&
            has_header(request, "sec-fetch-site", "same-origin"));
}

bool preview_check_request(const HttpRequest *request, const PreviewView *view, GError **error)
{
    if (!matches("^[a-z-]+\\z", request->method) ||
        !matches("^/[^\\x00-\\x20\\x7f]*\\z", request->target) ||
        (headers_get(request->headers, "transfer-encoding") &&
         !has_header(request, "transfer-encoding", "chunked")))
        return fail(error, ERROR_INVALID, "The request is malformed");
    if (headers_get(request->headers, "service-worker") ||
        has_header(request, "sec-fetch-dest", "serviceworker"))
        return fail(error, ERROR_FORBIDDEN, "A preview cannot have a service worker");
    return is_from_itself(request, view) ||
           fail(error, ERROR_FORBIDDEN, "A preview takes requests only from its own pages");
}

bool preview_asks_for_websocket(const HttpRequest *request)
{
    return has_header(request, "upgrade", "websocket") && g_str_equal(request->method, "GET") &&
           !request->length && !headers_get(request->headers, "transfer-encoding");
}

GString *preview_request_head(const HttpRequest *request, const PreviewView *view)
{
    GString *head = g_string_new(NULL);
    g_string_printf(head, "%s %s HTTP/1.1\r\nHost: localhost:%u\r\n", request->method,
                    request->target, view->port);
    GHashTableIter each;
    g_hash_table_iter_init(&each, request->headers);
    for (void *name, *value; g_hash_table_iter_next(&each, &name, &value);)
        add(head, request_rules, name, value, view);
    if (headers_get(request->headers, "transfer-encoding"))
        g_string_append(head, "Transfer-Encoding: chunked\r\n");
    else if (headers_get(request->headers, "content-length"))
        g_string_append_printf(head, "Content-Length: %" G_GUINT64_FORMAT "\r\n", request->length);
    return g_string_append(head, preview_asks_for_websocket(request)
                                     ? "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
                                     : "Connection: close\r\n\r\n");
}

#include "gateway/plain_http.h"

#include "base/string_sets.h"
#include "gateway/http_syntax.h"
#include "policy/hosts.h"

#define SWITCHING "HTTP/1.1 101"

typedef enum { REQUEST_LINE, HEADERS, CHUNK_SIZE, CHUNK_END, TRAILERS, SWITCHED, WEBSOCKET } State;

struct PlainHttp {
    char *name;
    char *origin, *proxy_header; /* Empty unless it goes to a proxy. */
    State state;
    guint64 body_left; /* These pass before `state` applies. */
    GString *line, *head;

    bool awaits_switch;

    /* Of the head that is being read. */
    bool has_host, has_length, is_chunked, asks_for_websocket;
    guint64 length;
};

static char *proxy_header_for(const char *proxy)
{
    g_autoptr(GUri) uri = proxy ? g_uri_parse(proxy, G_URI_FLAGS_NONE, NULL) : NULL;
    const char *login = uri ? g_uri_get_userinfo(uri) : NULL;
    g_autofree char *encoded = login ? g_base64_encode((const guchar *)login, strlen(login)) : NULL;
    return encoded ? g_strdup_printf("Proxy-Authorization: Basic %s\r\n", encoded) : g_strdup("");
}

PlainHttp *plain_http_new(const char *name, const char *proxy)
{
    PlainHttp *http = g_new0(PlainHttp, 1);
    http->name = g_strdup(name);
    http->origin = proxy ? g_strconcat("http://", name, NULL) : g_strdup("");
    http->proxy_header = proxy_header_for(proxy);
    http->line = g_string_new(NULL);
    http->head = g_string_new(NULL);
    return http;
}

void plain_http_free(PlainHttp *http)
{
    g_free(http->name);
    g_free(http->origin);
    g_free(http->proxy_header);
    g_string_free(http->line, TRUE);
    g_string_free(http->head, TRUE);
    g_free(http);
}

/* A whole URL as the target would override Host, and TRACE would repeat the proxy's password. */
static bool on_request_line(PlainHttp *http, const char *line)
{
    g_auto(GStrv) parts = g_strsplit(line, " ", 4);
    if (!*line)
        return true;
    if (g_strv_length(parts) != 3 || !*parts[0] || parts[0][strspn(parts[0], G_CSET_A_2_Z "-")] ||
        g_strv_contains(STRV("CONNECT", "TRACE"), parts[0]) || *parts[1] != '/' ||
        strchr(line, '\t') || !g_strv_contains(STRV("HTTP/1.0", "HTTP/1.1"), parts[2]))
        return false;
    g_string_printf(http->head, "%s %s%s %s\r\n", parts[0], http->origin, parts[1], parts[2]);
    http->has_host = http->has_length = http->is_chunked = http->asks_for_websocket = false;
    http->length = 0;
    http->state = HEADERS;
    return true;
}

static bool is_our_host(const PlainHttp *http, const char *value)
{
    g_autofree char *host =
        g_strndup(value, strlen(value) - (g_str_has_suffix(value, ":80") ? 3 : 0));
    char name[HOST_SIZE];
    return host_normalize(host, name) && g_str_equal(name, http->name);
}

static bool is_first(bool *seen)
{
    bool was_seen = *seen;
    *seen = true;
    return !was_seen;
}

static bool on_header(PlainHttp *http, const char *line)
{
    g_autofree char *name = NULL, *value = NULL;
    if (http->head->len > PLAIN_HEAD_MAX || !http_header_split(line, &name, &value))
        return false;
    if (g_str_equal(name, "upgrade")) {
        /* After any other upgrade, such as to HTTP/2, we could no longer see the host. */
        http->asks_for_websocket = !g_ascii_strcasecmp(value, "websocket");
        if (!http->asks_for_websocket)
            return true;
    }
    g_string_append_printf(http->head, "%s\r\n", line);
    if (g_str_equal(name, "host"))
        return is_first(&http->has_host) && is_our_host(http, value);
    if (g_str_equal(name, "content-length"))
        return is_first(&http->has_length) &&
               g_ascii_string_to_unsigned(value, 10, 0, G_MAXINT64, &http->length, NULL);
    if (g_str_equal(name, "transfer-encoding"))
        return is_first(&http->is_chunked) && !g_ascii_strcasecmp(value, "chunked");
    return true;
}

static bool end_head(PlainHttp *http, Buffer *out)
{
    if (!http->has_host || (http->has_length && http->is_chunked))
        return false;
    g_string_append_printf(http->head, "%s\r\n", http->proxy_header);
    put_bytes(out, http->head->str, http->head->len);
    /* A server would take a first frame for the body, and what follows it for a new request. */
    http->awaits_switch = http->asks_for_websocket && !http->length && !http->is_chunked;
    http->body_left = http->length;
    http->state = http->is_chunked ? CHUNK_SIZE : REQUEST_LINE;
    return true;
}

static bool on_chunk_size(PlainHttp *http, const char *line, Buffer *out)
{
    if (!http_chunk_size(line, &http->body_left))
        return false;
    g_autofree char *plain = g_strdup_printf("%" G_GINT64_MODIFIER "x\r\n", http->body_left);
    put_bytes(out, plain, strlen(plain));
    http->state = http->body_left ? CHUNK_END : TRAILERS;
    return true;
}

static bool on_line(PlainHttp *http, const char *line, Buffer *out)
{
    switch (http->state) {
    case REQUEST_LINE:
        return on_request_line(http, line);
    case HEADERS:
        return *line ? on_header(http, line) : end_head(http, out);
    case CHUNK_SIZE:
        return on_chunk_size(http, line, out);
    default:
        /* Trailers are dropped. */
        if (*line)
            return http->state == TRAILERS;
        put_bytes(out, "\r\n", 2);
        http->state = http->state == TRAILERS ? REQUEST_LINE : CHUNK_SIZE;
        return true;
    }
}

static bool on_byte(PlainHttp *http, char byte, Buffer *out)
{
    GString *line = http->line;
    LineState state = http_line_add(line, byte);
    if (state != LINE_WHOLE)
        return state == LINE_OPEN && line->len <= PLAIN_HEAD_MAX;
    bool is_fit = on_line(http, line->str, out);
    g_string_truncate(line, 0);
    return is_fit;
}

bool plain_http_feed(PlainHttp *http, Reader in, Buffer *out)
{
    for (uint32_t byte; in.left;) {
        /* No request begins as a frame does, so a server that had not really switched would hang
         * up. */
        if (http->state == SWITCHED &&
            (g_ascii_isprint(*in.at) || g_ascii_isspace(*in.at) || !*in.at))
            return false;
        http->state = http->state == SWITCHED ? WEBSOCKET : http->state;
        size_t passing = http->state == WEBSOCKET ? in.left : MIN(http->body_left, in.left);
        put_bytes(out, in.at, passing);
        take_skip(&in, passing);
        http->body_left -= MIN(http->body_left, passing);
        if (take_big_endian(&in, 1, &byte) && !on_byte(http, (char)byte, out))
            return false;
    }
    return true;
}

void plain_http_observe(PlainHttp *http, Reader answer)
{
    if (http->awaits_switch && answer.left >= strlen(SWITCHING) &&
        memcmp(answer.at, SWITCHING, strlen(SWITCHING)) == 0)
        http->state = SWITCHED;
    http->awaits_switch = false;
}

bool plain_http_awaits_answer(const PlainHttp *http)
{
    return http->awaits_switch;
}

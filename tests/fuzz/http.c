/* The HTTP that Paddock reads by itself: a sandbox's on port 80, and both sides of a preview. */
#include "fuzz.h"

#include "gateway/plain_http.h"
#include "gateway/preview_answer.h"
#include "server/front/site.h"

#define ALLOWED "allowed.test"

static const PreviewView view = {"https://p.preview.test", 3000};

static void filter_requests(Pieces *pieces, const void *proxy, GString *outcome)
{
    g_autoptr(PlainHttp) http = plain_http_new(ALLOWED, proxy);
    auto_buffer Buffer out = {0};
    while (pieces_next(pieces) && plain_http_feed(http, reader_of_piece(pieces), &out))
        continue;
    g_string_append_len(outcome, (const char *)out.data, (gssize)out.size);
}

/* As the most careless server reads a head: a bare LF ends a line, and so does a bare CR. */
static Headers *take_head(Reader *in)
{
    Headers *headers = headers_new();
    for (bool is_first = true;; is_first = false) {
        g_autofree char *line = take_line(in);
        g_assert_true(strchr(line, '\r') == line + strlen(line) - 1);
        if (!*g_strchomp(line))
            return headers;
        g_auto(GStrv) parts = g_strsplit(line, ":", 2);
        if (is_first)
            continue;
        g_autofree char *name = g_ascii_strdown(parts[0], -1);
        g_assert_true(parts[1] && !strpbrk(name, " \t"));
        headers_add(headers, name, g_strstrip(parts[1]));
    }
}

static void skip_at_most(Reader *in, guint64 size)
{
    take_skip(in, MIN(size, in->left));
}

static void skip_body(Reader *in, Headers *headers)
{
    const char *length = headers_get(headers, "content-length");
    const char *encoding = headers_get(headers, "transfer-encoding");
    g_assert_true(!length || (!encoding && matches("\\A\\d+\\z", length)));
    g_assert_true(!encoding || !g_ascii_strcasecmp(encoding, "chunked"));
    skip_at_most(in, length ? g_ascii_strtoull(length, NULL, 10) : 0);
    for (guint64 size = encoding != NULL; size && in->left;) {
        g_autofree char *line = take_line(in);
        g_assert_true(matches("\\A[0-9a-f]+\\r\\z", line));
        size = g_ascii_strtoull(line, NULL, 16);
        skip_at_most(in, size + 2);
    }
}

/* Every request that a server finds in what was sent on is for the allowed name. */
static void try_requests(Reader input)
{
    const char *proxy = input.left % 2 ? "http://user:password@proxy.test" : NULL;
    g_autoptr(GString) sent = same_however_cut(filter_requests, input, proxy);
    for (Reader in = reader_of_text(sent); in.left;) {
        g_autoptr(Headers) headers = take_head(&in);
        g_assert_true(matches("(?i)\\Aallowed\\.test\\.?(:80)?\\z", headers_get(headers, "host")));
        const char *upgrade = headers_get(headers, "upgrade");
        g_assert_true(!upgrade || matches("(?i)\\A(websocket,?)+\\z", upgrade));
        skip_body(&in, headers);
    }
}

/* After a switch to a WebSocket, all passes or nothing does, and never what reads as a request. */
static void try_switched(Reader input)
{
    static const char asked[] = "GET / HTTP/1.1\nHost: " ALLOWED "\nUpgrade: websocket\n\n";
    static const char granted[] = "HTTP/1.1 101 Switching Protocols\r\n\r\n";
    g_autoptr(PlainHttp) http = plain_http_new(ALLOWED, NULL);
    auto_buffer Buffer out = {0};
    g_assert_true(plain_http_feed(http, (Reader){(const uint8_t *)asked, strlen(asked)}, &out));
    g_assert_true(plain_http_awaits_answer(http));
    plain_http_observe(http, (Reader){(const uint8_t *)granted, strlen(granted)});
    out.size = 0;
    bool passes = plain_http_feed(http, input, &out);
    g_assert_cmpmem(out.data, out.size, input.at, passes ? input.left : 0);
    g_assert_true(!out.size || !g_ascii_isalpha(*out.data));
}

static void rewrite_answer(Pieces *pieces, const void *variant, GString *outcome)
{
    g_auto(PreviewAnswer) answer = *(const PreviewAnswer *)variant;
    auto_buffer Buffer out = {0};
    bool is_fit = true;
    while (is_fit && pieces_next(pieces))
        is_fit = preview_answer_feed(&answer, reader_of_piece(pieces), &out);
    if (is_fit)
        preview_answer_end(&answer, &out);
    g_string_append_len(outcome, (const char *)out.data, (gssize)out.size);
}

static void assert_no_cookie_of_ours(const char *cookies)
{
    g_assert_false(cookies && matches("(^|[;,] *)(__Host-)?paddock_(session|preview)=", cookies));
}

/* Returns the body. */
static Reader check_answer(const GString *answer)
{
    Reader in = reader_of_text(answer);
    if (!in.left)
        return in;
    g_assert_true(matches("\\AHTTP/1\\.1 (101|[2-5]\\d\\d) ", answer->str));
    g_autoptr(Headers) headers = take_head(&in);
    for (const char *const *name = STRV("alt-svc", "clear-site-data", "strict-transport-security",
                                        "transfer-encoding", "x-accel-redirect");
         *name; name++)
        g_assert_null(headers_get(headers, *name));
    g_autofree char *head = g_strndup(answer->str, answer->len - in.left);
    g_assert_false(
        matches("(?i)\\nset-cookie: (paddock_(session|preview)=|[^\\n]*; *domain *=)", head));
    const char *length = headers_get(headers, "content-length");
    g_assert_true(!length || in.left <= g_ascii_strtoull(length, NULL, 10));
    return in;
}

/* A browser that takes chunks gets the same body as one that does not. */
static void try_answer(Reader input)
{
    PreviewAnswer plain = {view, .wants_no_body = input.left % 8 == 7, .wants_websocket = true};
    PreviewAnswer chunking = plain;
    chunking.takes_chunks = true;
    g_autoptr(GString) direct = same_however_cut(rewrite_answer, input, &plain);
    g_autoptr(GString) chunked = g_string_new(NULL), again = g_string_new(NULL);
    g_auto(Pieces) first = {input, 1};
    rewrite_answer(&first, &chunking, chunked);
    g_auto(Pieces) second = {reader_of_text(chunked)};
    rewrite_answer(&second, &plain, again);
    Reader one = check_answer(direct), other = check_answer(again);
    g_assert_cmpmem(one.at, one.left, other.at, other.left);
}

/* A method, a target, and headers, each on a line, as libmicrohttpd would hand them over. */
static void try_visit(Reader input)
{
    g_autofree char *method = take_line(&input), *target = take_line(&input);
    g_autoptr(Headers) headers = headers_new();
    while (input.left) {
        g_autofree char *name = text_of(take_until(&input, ':')), *value = take_line(&input);
        headers_add(headers, name, g_strstrip(value));
    }
    const char *host = headers_get(headers, "host");
    /* Letters of other scripts can be another spelling of the same name. */
    if (site_has_host(&(Site){.name = "paddock.test"}, host) && g_str_is_ascii(host))
        g_assert_true(
            matches("(?i)\\A(paddock\\.test|localhost|[\\d.]+|\\[.*\\])(:\\d*)?\\z", host));
    g_free(headers_cookie(headers, PREVIEW_COOKIE));

    HttpRequest request = {method, target, headers};
    g_autoptr(GError) error = NULL;
    if (!explained(preview_check_request(&request, &view, &error), &error))
        return;
    g_autoptr(GString) head = preview_request_head(&request, &view);
    Reader in = reader_of_text(head);
    g_autoptr(Headers) passed = take_head(&in);
    g_assert_cmpuint(in.left, ==, 0);
    g_assert_cmpstr(headers_get(passed, "host"), ==, "localhost:3000");
    assert_no_cookie_of_ours(headers_get(passed, "cookie"));
    skip_body(&in, passed);
}

const Target http_target = {
    "http",
    2048,
    "gateway/http_syntax.c gateway/plain_http.c gateway/preview_answer.c gateway/preview_headers.c "
    "http/headers.c",
    {
        {"requests", try_requests},
        {"switched", try_switched},
        {"answer", try_answer},
        {"visit", try_visit},
    },
};

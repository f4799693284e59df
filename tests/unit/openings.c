/* What a sandbox says first: a DNS query, a TLS hello, or HTTP requests. */
#include "gateway/plain_http.h"
#include "gateway/tls_hello.h"
#include "guest/dns.h"
#include "unit.h"

#define ROUNDS 5000
#define BYTES(text) ((Reader){(const uint8_t *)(text), sizeof(text) - 1})

/* A copy of exactly the right size, so that ASan sees a read past its end. */
static GByteArray *mutated(GRand *dice, Reader whole)
{
    guint size = g_rand_boolean(dice) ? (guint)whole.left
                                      : (guint)g_rand_int_range(dice, 1, (int)whole.left);
    GByteArray *copy = g_byte_array_new_take(g_memdup2(whole.at, size), size);
    for (int count = g_rand_int_range(dice, 0, 4); count > 0; count--)
        copy->data[g_rand_int_range(dice, 0, (int)size)] = (guint8)g_rand_int(dice);
    return copy;
}

#define QUERY                                                                                      \
    "\x12\x34\x01\x00\0\1\0\0\0\0\0\0"                                                             \
    "\3www\2ex\0"                                                                                  \
    "\0\1\0\1"

TEST(a_query_is_answered_with_one_address)
{
    DnsQuery query;
    auto_buffer Buffer answer = {0};
    g_assert_true(dns_parse(BYTES(QUERY), &query));
    g_assert_cmpstr(query.name, ==, "www.ex");
    dns_answer(&query, DNS_OK, 0xc6120100, &answer);
    Reader expected = BYTES("\x12\x34\x85\x80\0\1\0\1\0\0\0\0"
                            "\3www\2ex\0"
                            "\0\1\0\1"
                            "\xc0\x0c\0\1\0\1\0\0\0\5\0\4\xc6\x12\1\0");
    g_assert_cmpmem(answer.data, answer.size, expected.at, expected.left);

    g_assert_true(dns_parse(BYTES("\0\0\0\0\0\1\0\0\0\0\0\0"
                                  "\5a\0b.c\2ok\0"
                                  "\0\1\0\1"),
                            &query));
    g_assert_cmpstr(query.name, ==, "a?b?c.ok");
}

TEST(any_packet_is_a_query_or_is_dropped)
{
    g_autoptr(GRand) dice = unit_dice();
    int parsed = 0;
    for (int i = 0; i < ROUNDS; i++) {
        g_autoptr(GByteArray) packet = mutated(dice, BYTES(QUERY));
        DnsQuery query;
        auto_buffer Buffer answer = {0};
        if (!dns_parse((Reader){packet->data, packet->len}, &query))
            continue;
        parsed++;
        dns_answer(&query, DNS_NO_SUCH_NAME, 0, &answer);
        g_assert_cmpuint(answer.size, <=, packet->len);
        g_assert_false(dns_parse(reader_of(&answer), &query));
    }
    g_assert_cmpint(parsed, >, ROUNDS / 10);
}

static void put_counted(Buffer *out, size_t width, Reader content)
{
    for (size_t i = width; i-- > 0;)
        put_bytes(out, &(uint8_t){(uint8_t)(content.left >> 8 * i)}, 1);
    put_bytes(out, content.at, content.left);
}

/* In records of at most `piece` bytes. */
static Buffer hello_with(Reader extensions, size_t piece)
{
    auto_buffer Buffer body = {0}, message = {0};
    put_bytes(&body, (char[35]){3, 3}, 35);
    put_bytes(&body, "\0\2\x13\1\1\0", 6);
    put_counted(&body, 2, extensions);
    put_bytes(&message, "\1", 1);
    put_counted(&message, 3, reader_of(&body));
    Buffer records = {0};
    for (size_t at = 0; at < message.size; at += piece) {
        put_bytes(&records, "\x16\3\1", 3);
        put_counted(&records, 2, (Reader){message.data + at, MIN(piece, message.size - at)});
    }
    return records;
}

#define SERVER_NAME(five_bytes) "\0\0\0\12\0\10\0\0\5" five_bytes
#define OTHER_EXTENSION "\0\x17\0\0"

TEST(a_hello_has_its_name_however_it_is_cut)
{
    char name[HOST_SIZE];
    for (size_t piece = 1; piece < 80; piece++) {
        auto_buffer Buffer hello = hello_with(BYTES(OTHER_EXTENSION SERVER_NAME("Ok.eX")), piece);
        for (size_t size = 0; size < hello.size; size++)
            g_assert_cmpint(tls_hello_name((Reader){hello.data, size}, name), ==, HELLO_INCOMPLETE);
        g_assert_cmpint(tls_hello_name(reader_of(&hello), name), ==, HELLO_NAMED);
        g_assert_cmpstr(name, ==, "ok.ex");
    }
    const Reader unfit[] = {BYTES(OTHER_EXTENSION), BYTES(SERVER_NAME("ok\0ex")),
                            BYTES(SERVER_NAME("ok.ex") SERVER_NAME("no.ex"))};
    for (size_t i = 0; i < COUNT(unfit); i++) {
        auto_buffer Buffer hello = hello_with(unfit[i], 1000);
        g_assert_cmpint(tls_hello_name(reader_of(&hello), name), ==, HELLO_UNFIT);
    }
    g_assert_cmpint(tls_hello_name(BYTES("SSH-2.0-"), name), ==, HELLO_UNFIT);
}

TEST(a_damaged_hello_gives_only_a_name_that_is_in_it)
{
    g_autoptr(GRand) dice = unit_dice();
    auto_buffer Buffer hello = hello_with(BYTES(SERVER_NAME("ok.ex")), 1000);
    for (int i = 0; i < ROUNDS; i++) {
        g_autoptr(GByteArray) damaged = mutated(dice, reader_of(&hello));
        char name[HOST_SIZE], again[HOST_SIZE];
        if (tls_hello_name((Reader){damaged->data, damaged->len}, name) != HELLO_NAMED)
            continue;
        g_autofree char *sent = g_strndup((const char *)damaged->data + damaged->len - 5, 5);
        g_assert_true(host_normalize(sent, again));
        g_assert_cmpstr(name, ==, again);
    }
}

/* What is sent on, with a ! at its end if the rest was refused. */
static char *filtered(GRand *dice, const char *proxy, Reader text)
{
    g_autoptr(PlainHttp) http = plain_http_new("ok.ex", proxy);
    auto_buffer Buffer out = {0};
    for (size_t size; text.left; take_skip(&text, size)) {
        size = (size_t)g_rand_int_range(dice, 1, (int)text.left + 1);
        if (!plain_http_feed(http, (Reader){text.at, size}, &out)) {
            put_bytes(&out, "!", 1);
            break;
        }
    }
    return g_strndup(out.size ? (const char *)out.data : "", out.size);
}

#define GET "GET / HTTP/1.1\r\nHost: ok.ex\r\n"
#define POST "POST /a HTTP/1.1\r\nHost: OK.ex:80\r\n"
#define EVIL "GET / HTTP/1.1\r\nHost: no.ex\r\n\r\n"

TEST(every_request_on_a_connection_is_for_the_allowed_name)
{
    static const char *const cases[][2] = {
        {GET "\r\n" GET "\r\n"},
        {POST "Content-Length: 31\r\n\r\n" EVIL GET "\r\n"},
        {POST "Transfer-Encoding: chunked\r\n\r\n1f\r\n" EVIL "\r\n0\r\n\r\n" GET "\r\n"},
        {"GET / HTTP/1.1\nHost: ok.ex\n\n", GET "\r\n"},
        {GET "Upgrade: h2c\r\n\r\nPRI * HTTP/2.0\r\n", GET "\r\n!"},
        {GET "Upgrade: websocket\r\n\r\n" EVIL, GET "Upgrade: websocket\r\n\r\n!"},
        {GET "\r\n" EVIL, GET "\r\n!"},
        {"GET / HTTP/1.0\r\n\r\n", "!"},
        {"GET http://no.ex/ HTTP/1.1\r\nHost: ok.ex\r\n\r\n", "!"},
        {GET "Host: no.ex\r\n\r\n", "!"},
        {GET "Host : no.ex\r\n\r\n", "!"},
        {GET "A: b\rHost: no.ex\r\n\r\n", "!"},
        {GET " folded\r\n\r\n", "!"},
        {POST "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", "!"},
        {POST "Content-Length: +1\r\n\r\n", "!"},
        {POST "Transfer-Encoding: gzip, chunked\r\n\r\n", "!"},
        {"TRACE / HTTP/1.1\r\nHost: ok.ex\r\n\r\n", "!"},
    };
    g_autoptr(GRand) dice = unit_dice();
    for (int round = 0; round < 50; round++) {
        for (size_t i = 0; i < COUNT(cases); i++) {
            g_autofree char *sent =
                filtered(dice, NULL, (Reader){(const uint8_t *)cases[i][0], strlen(cases[i][0])});
            g_assert_cmpstr(sent, ==, cases[i][1] ? cases[i][1] : cases[i][0]);
        }
    }
    g_autofree char *proxied = filtered(dice, "http://me:p%40ss@proxy:3128", BYTES(GET "\r\n"));
    g_assert_cmpstr(proxied, ==,
                    "GET http://ok.ex/ HTTP/1.1\r\nHost: ok.ex\r\nProxy-Authorization: Basic "
                    "bWU6cEBzcw==\r\n\r\n");
}

TEST(only_frames_may_follow_a_switch_to_a_websocket)
{
    const Reader after[] = {BYTES("\x81\x80" EVIL), BYTES(EVIL)};
    for (size_t i = 0; i < COUNT(after); i++) {
        g_autoptr(PlainHttp) http = plain_http_new("ok.ex", NULL);
        auto_buffer Buffer out = {0};
        g_assert_true(
            plain_http_feed(http, BYTES(GET "\r\n" GET "Upgrade: websocket\r\n\r\n"), &out));
        plain_http_observe(http, BYTES("HTTP/1.1 101 Switching"));
        g_assert_cmpint(plain_http_feed(http, after[i], &out), ==, i == 0);
    }
}

TEST(a_body_cannot_pass_for_the_first_frame)
{
    g_autoptr(PlainHttp) http = plain_http_new("ok.ex", NULL);
    auto_buffer Buffer out = {0};
    g_assert_true(plain_http_feed(
        http, BYTES(GET "\r\n" POST "Upgrade: websocket\r\nContent-Length: 1\r\n\r\n"), &out));
    plain_http_observe(http, BYTES("HTTP/1.1 101 Switching"));
    g_assert_false(plain_http_feed(http, BYTES("\x81" EVIL), &out));
}

TEST(what_was_sent_on_would_be_sent_on_unchanged)
{
    g_autoptr(GRand) dice = unit_dice();
    for (int i = 0; i < ROUNDS; i++) {
        g_autoptr(GByteArray) text = mutated(
            dice, BYTES(POST "Transfer-Encoding: chunked\r\n\r\n2;x\r\nab\r\n0\r\nT: t\r\n\r\n" POST
                             "Content-Length: 2\r\n\r\nab" GET "\r\n"));
        g_autofree char *once = filtered(dice, NULL, (Reader){text->data, text->len});
        once[strlen(once) - g_str_has_suffix(once, "!")] = '\0';
        g_autofree char *twice =
            filtered(dice, NULL, (Reader){(const uint8_t *)once, strlen(once)});
        g_assert_cmpstr(twice, ==, once);
    }
}

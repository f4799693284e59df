/* The first bytes of a lookup or a connection, which name where it is to go. */
#include "fuzz.h"

#include <arpa/nameser.h>

#include "gateway/socks_protocol.h"
#include "gateway/tls_hello.h"
#include "guest/dns.h"

#define PASSWORD "password"

static void assert_normal(const char *name)
{
    char again[HOST_SIZE];
    g_assert_true(host_normalize(name, again));
    g_assert_cmpstr(again, ==, name);
}

/* The answer must be one that libc's resolver can read. */
static void try_dns(Reader input)
{
    DnsQuery query;
    if (!dns_parse(input, &query))
        return;
    g_assert_cmpuint(strlen(query.name), <=, 253);
    g_assert_true(matches("\\A([!-\\-/-~]{1,63}(\\.|\\z))*\\z", query.name));
    g_assert_true(begins(input, (Reader){query.echo, query.echo_size}));

    auto_buffer Buffer answer = {0};
    dns_answer(&query, DNS_OK, 0xc6120001, &answer);
    ns_msg message;
    ns_rr record;
    g_assert_no_errno(ns_initparse(answer.data, (int)answer.size, &message));
    g_assert_cmpint(ns_msg_count(message, ns_s_an), ==, query.type == DNS_A);
    g_assert_no_errno(ns_parserr(&message, query.type == DNS_A ? ns_s_an : ns_s_qd, 0, &record));
    g_assert_cmpint(ns_rr_type(record), ==, query.type);
}

/* Asks after each piece, as the gateway does. More bytes never change a verdict. */
static void read_hello(Pieces *pieces, const void *variant, GString *outcome)
{
    auto_buffer Buffer received = {0};
    HelloState state = HELLO_INCOMPLETE;
    char name[HOST_SIZE];
    while (state == HELLO_INCOMPLETE && pieces_next(pieces)) {
        put_bytes(&received, pieces->bytes, pieces->size);
        state = tls_hello_name(reader_of(&received), name);
    }
    if (state == HELLO_NAMED)
        assert_normal(name);
    g_string_printf(outcome, "%d %s", state, state == HELLO_NAMED ? name : "");
}

static void try_hello(Reader input)
{
    g_string_free(same_however_cut(read_hello, input, NULL), TRUE);
}

static void try_socks(Reader input)
{
    g_auto(Pair) peer = pair_saying(input);
    HostRule goal;
    if (!socks_read_request(peer.near, PASSWORD, &wait_forever, &goal))
        return;
    g_assert_nonnull(memmem(input.at, input.left, PASSWORD, strlen(PASSWORD)));
    assert_normal(goal.name);
    /* The proxy allows this rule, so it must stand for one name on one port. */
    g_assert_true(goal.port != ANY_PORT && *goal.name != '*' && goal.reach == ZONE_PUBLIC);
    g_assert_false(goal.service_port || goal.is_for_login);
}

const Target openings_target = {
    "openings",
    1024,
    "guest/dns.c gateway/tls_hello.c gateway/socks_protocol.c",
    {{"dns", try_dns}, {"hello", try_hello}, {"socks", try_socks}},
};

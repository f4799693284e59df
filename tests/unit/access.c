/* Sealed secrets, and the proxy that a team's git goes through. Only our own ports are dialled. */
#include <sys/socket.h>

#include "account/vault.h"
#include "gateway/socks.h"
#include "http/dial.h"
#include "http/listener.h"
#include "unit.h"

#define ROUNDS 200
#define PATIENCE_MS 30000

TEST(a_sealed_secret_opens_only_whole_and_in_its_place)
{
    g_autoptr(Scratch) state = unit_folder(), elsewhere = unit_folder();
    g_autofree char *sealed = vault_seal(state->path, "secret", "row", NULL);
    g_autofree char *again = vault_seal(state->path, "secret", "row", NULL);
    g_autofree char *foreign = vault_seal(elsewhere->path, "secret", "row", NULL);
    g_autofree char *opened = vault_open(state->path, sealed, "row", NULL);
    g_assert_cmpstr(opened, ==, "secret");
    g_assert_cmpstr(sealed, !=, again);
    g_assert_null(vault_open(state->path, sealed, "another row", NULL));
    g_assert_null(vault_open(state->path, foreign, "row", NULL));

    gsize size;
    g_autofree guchar *bytes = g_base64_decode(sealed, &size);
    for (gsize i = 0; i < size; i++) {
        g_autofree char *cut = g_base64_encode(bytes, i);
        bytes[i] ^= 1;
        g_autofree char *altered = g_base64_encode(bytes, size);
        bytes[i] ^= 1;
        g_assert_null(vault_open(state->path, cut, "row", NULL));
        g_assert_null(vault_open(state->path, altered, "row", NULL));
    }
}

static Socks *open_socks(void)
{
    g_auto(HostRules) rules = host_rules_new();
    g_autoptr(Route) route = route_new(NULL);
    return must(socks_open(&rules, route, NULL));
}

TEST(the_proxy_wants_its_password_and_refuses_loopback)
{
    Socks *socks = open_socks();
    Listener target;
    g_assert_true(listener_open("127.0.0.1", 0, false, &target, NULL));
    Wait wait = wait_for(PATIENCE_MS, -1);
    g_autofree char *wrong = g_strconcat("socks5h://me:guess", strchr(socks_url(socks), '@'), NULL);
    g_assert_cmpint(dial("localhost", target.port, &(Way){wrong}, &wait, NULL), <, 0);
    g_assert_true(socks_check(socks, NULL));

    for (const char *const *host = STRV("localhost", "127.0.0.1", "[::ffff:127.0.0.1]"); *host;
         host++) {
        g_autoptr(GError) error = NULL;
        g_assert_cmpint(dial(*host, target.port, &(Way){socks_url(socks)}, &wait, NULL), <, 0);
        g_assert_false(socks_check(socks, &error));
        g_assert_error(error, PADDOCK_ERROR, ERROR_FORBIDDEN);
    }
    g_assert_cmpint(listener_accept(&target, (char[INET6_ADDRSTRLEN]){0}), <, 0);
    close(target.fd);
    socks_close(socks);
}

TEST(the_proxy_hangs_up_on_a_random_login)
{
    Socks *socks = open_socks();
    g_autoptr(GRand) dice = unit_dice();
    g_autofree char *url = g_strconcat("http://", strchr(socks_url(socks), '@') + 1, NULL);
    Wait wait = wait_for(PATIENCE_MS, -1);
    for (int round = 0; round < ROUNDS; round++) {
        g_autoptr(GByteArray) bytes =
            unit_random_bytes(dice, (guint)g_rand_int_range(dice, 1, 600));
        g_byte_array_prepend(bytes, (const guint8 *)"\5\1\2\1", (guint)round % 5);
        auto_close int fd = dial_proxy(url, &wait, NULL);
        g_assert_cmpint(send(fd, bytes->data, bytes->len, MSG_NOSIGNAL), ==, bytes->len);
        shutdown(fd, SHUT_WR);
        char answer[16];
        ssize_t got, total = 0;
        while ((got = io_read(fd, answer, sizeof answer, &wait)) > 0)
            total += got;
        g_assert_true(got == 0 || errno == ECONNRESET);
        g_assert_cmpint(total, <=, 2); /* The choice of method, and no grant. */
    }
    socks_close(socks);
}

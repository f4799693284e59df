#include "wire/tether.h"

#include <sys/socket.h>

#include "base/threads.h"
#include "http/websocket.h"
#include "station/upgrade.h"
#include "station/websocket.h"
#include "unit.h"
#include "wire/station_protocol.h"

typedef struct {
    Tether tether;
    int user;       /* The other end of its inner descriptor. */
    int carrier[2]; /* Its own end, and the network's. */
    GByteArray *to_send, *got;
    size_t sent;
} Side;

static Side side_new(GRand *dice, guint size)
{
    int inner[2];
    unit_socket_pair(inner);
    return (Side){tether_new(inner[0]),
                  inner[1],
                  {-1, -1},
                  unit_random_bytes(dice, size),
                  g_byte_array_new()};
}

static void side_clear(Side *side)
{
    tether_clear(&side->tether);
    close_fd(&side->user);
    close_fd(&side->carrier[0]);
    close_fd(&side->carrier[1]);
    g_byte_array_unref(side->to_send);
    g_byte_array_unref(side->got);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Side, side_clear)

/* Whatever was on its way is lost, even half a frame. */
static void dial_again(Side *a, Side *b)
{
    for (Side *side = a; side; side = side == a ? b : NULL) {
        close_fd(&side->carrier[0]);
        close_fd(&side->carrier[1]);
        unit_socket_pair(side->carrier);
    }
    g_assert_true(tether_attach(&a->tether, a->carrier[0], b->tether.received));
    g_assert_true(tether_attach(&b->tether, b->carrier[0], a->tether.received));
}

static void act(GRand *dice, Side *side, const Side *peer)
{
    guint8 chunk[100000];
    size_t size = (size_t)g_rand_int_range(dice, 1, sizeof chunk);
    ssize_t moved;
    switch (g_rand_int_range(dice, 0, 4)) {
    case 0:
        moved = write(side->user, side->to_send->data + side->sent,
                      MIN(size, side->to_send->len - side->sent));
        side->sent += (size_t)MAX(moved, 0);
        break;
    case 1:
        moved = read(side->user, chunk, size);
        g_byte_array_append(side->got, chunk, (guint)MAX(moved, 0));
        break;
    case 2:
        moved = recv(side->carrier[1], chunk, size, MSG_PEEK);
        moved = moved > 0 ? write(peer->carrier[1], chunk, (size_t)moved) : 0;
        g_assert_true(moved <= 0 || read(side->carrier[1], chunk, (size_t)moved) == moved);
        break;
    default:
        g_assert_true(tether_step(&side->tether));
        g_assert_cmpuint(side->tether.kept.size, <=, TETHER_WINDOW);
    }
}

TEST(every_byte_arrives_once_however_often_it_is_cut)
{
    g_autoptr(GRand) dice = unit_dice();
    g_auto(Side) a = side_new(dice, 5 << 20), b = side_new(dice, 3 << 20);
    guint cuts = 0;
    for (dial_again(&a, &b); a.got->len < b.to_send->len || b.got->len < a.to_send->len;) {
        act(dice, &a, &b);
        act(dice, &b, &a);
        if (g_rand_int_range(dice, 0, 25) == 0 && ++cuts)
            dial_again(&a, &b);
    }
    g_assert_cmpuint(cuts, >, 20);
    g_assert_cmpmem(a.got->data, a.got->len, b.to_send->data, b.to_send->len);
    g_assert_cmpmem(b.got->data, b.got->len, a.to_send->data, a.to_send->len);

    g_assert_false(tether_is_over(&b.tether));
    shutdown(a.user, SHUT_WR);
    g_assert_true(tether_step(&a.tether));
    for (dial_again(&a, &b); !tether_is_over(&b.tether); act(dice, &b, &a))
        act(dice, &a, &b);
    g_assert_cmpint(read(b.user, &(char){0}, 1), ==, 0);
}

TEST(a_peer_cannot_acknowledge_or_send_too_much)
{
    g_autoptr(GRand) dice = unit_dice();
    g_auto(Side) a = side_new(dice, TETHER_CHUNK), b = side_new(dice, 0);
    dial_again(&a, &b);
    g_assert_false(tether_attach(&a.tether, a.carrier[0], 1));

    dial_again(&a, &b);
    auto_frame Frame lie = {.type = TETHER_RECEIVED}, flood = {.type = TETHER_DATA};
    put_u64(&lie.payload, 1);
    g_assert_true(frame_send(a.carrier[1], &lie, &wait_forever));
    g_assert_false(tether_step(&a.tether));
    g_assert_cmpint(errno, ==, EPROTO);

    dial_again(&a, &b);
    put_bytes(&flood.payload, a.to_send->data, TETHER_CHUNK);
    do {
        g_assert_cmpuint(a.tether.inbox.size, <=, TETHER_WINDOW);
        g_assert_true(frame_send(a.carrier[1], &flood, &wait_forever));
    } while (tether_step(&a.tether));
    g_assert_cmpint(errno, ==, EPROTO);
}

TEST(the_guests_handshake_agrees_with_glibs_sha1)
{
    g_autoptr(GRand) dice = unit_dice();
    for (int i = 0; i < 200; i++) {
        g_autoptr(GByteArray) nonce = unit_random_bytes(dice, 16);
        g_autofree char *key = g_base64_encode(nonce->data, 16), *expected = websocket_proof(key);
        char proof[UPGRADE_PROOF_SIZE];
        upgrade_prove(key, proof);
        g_assert_cmpstr(proof, ==, expected);
    }
}

static void carry(void *data)
{
    const int *fds = data;
    websocket_carry(fds[0], fds[1]);
}

static void collect(void *data, bool is_text, const void *bytes, size_t size)
{
    g_byte_array_append(data, bytes, (guint)size);
}

TEST(the_guests_websocket_carries_wslays_messages_of_any_size)
{
    g_autoptr(GRand) dice = unit_dice();
    int outer[2], inner[2];
    unit_socket_pair(outer);
    unit_socket_pair(inner);
    Workers thread = {0};
    int far[] = {outer[1], inner[1]};
    workers_start(&thread, carry, far);
    g_autoptr(GByteArray) echoed = g_byte_array_new();
    WebSocket *client = websocket_new(outer[0], true, collect, echoed);
    const guint sizes[] = {0, 1, 125, 126, 127, TETHER_CHUNK + 1, 65535, 65536, 70001};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        g_autoptr(GByteArray) message = unit_random_bytes(dice, sizes[i]);
        websocket_send(client, false, message->data, message->len);
        for (g_byte_array_set_size(echoed, 0);
             websocket_step(client, true) && echoed->len < message->len;) {
            char chunk[5000];
            ssize_t got = read(inner[0], chunk, sizeof chunk);
            io_write(inner[0], chunk, (size_t)MAX(got, 0), &wait_forever);
        }
        g_assert_cmpmem(echoed->data, echoed->len, message->data, message->len);
    }
    websocket_hang_up(client);
    websocket_free(client);
    workers_wait(&thread);
    for (int i = 0; i < 2; i++) {
        close(outer[i]);
        close(inner[i]);
    }
}

TEST(the_guests_websocket_ends_on_any_noise)
{
    g_autoptr(GRand) dice = unit_dice();
    for (int i = 0; i < 300; i++) {
        g_autoptr(GByteArray) noise =
            unit_random_bytes(dice, (guint)g_rand_int_range(dice, 0, 400));
        int outer[2], inner[2];
        unit_socket_pair(outer);
        unit_socket_pair(inner);
        g_assert_true(io_write(outer[0], noise->data, noise->len, &wait_forever));
        shutdown(outer[0], SHUT_WR);
        if (i % 10 == 0)
            g_assert_false(upgrade_accept(outer[1], &wait_forever));
        websocket_carry(outer[1], inner[1]);
        g_assert_cmpint(read(inner[0], noise->data, noise->len), <, MAX(noise->len, 1));
        for (int j = 0; j < 2; j++) {
            close(outer[j]);
            close(inner[j]);
        }
    }
}

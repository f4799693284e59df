/* Frames, and links that relay their streams. */
#include <sys/resource.h>
#include <sys/socket.h>

#include "unit.h"
#include "wire/link.h"
#include "wire/relay.h"

#define MESSAGE 100

static void put_header(Buffer *out, uint32_t type, uint32_t channel, uint32_t kinds, uint32_t size)
{
    put_u32(out, type);
    put_u32(out, channel);
    put_u32(out, kinds);
    put_u32(out, size);
}

TEST(frames_survive_any_split)
{
    g_autoptr(GRand) dice = unit_dice();
    int ends[2];
    unit_socket_pair(ends);
    FrameReader reader = {.payload_max = 300};
    for (uint32_t round = 0; round < 200; round++) {
        g_autoptr(GByteArray) payload = unit_random_bytes(dice, g_rand_int_range(dice, 0, 301));
        auto_buffer Buffer bytes = {0};
        put_header(&bytes, MESSAGE, round, 0, payload->len);
        put_bytes(&bytes, payload->data, payload->len);
        auto_frame Frame frame = {0};
        for (size_t sent = 0; sent < bytes.size;) {
            size_t wanted = g_rand_int_range(dice, 1, 40);
            sent += write(ends[0], bytes.data + sent, MIN(wanted, bytes.size - sent));
            g_assert_cmpint(frame_read(&reader, ends[1], &frame), ==, sent == bytes.size);
        }
        g_assert_cmpuint(frame.channel, ==, round);
        g_assert_cmpmem(frame.payload.data, frame.payload.size, payload->data, payload->len);
    }
    frame_reader_clear(&reader);
    close(ends[0]);
    close(ends[1]);
}

TEST(malformed_frames_are_refused)
{
    static const struct {
        uint32_t kinds, size;
        int code;
    } cases[] = {
        {0, 11, EMSGSIZE}, {0, UINT32_MAX, EMSGSIZE}, {0x155, 0, EPROTO}, /* Five streams. */
        {0x4, 0, EPROTO},                                                 /* A stream of no kind. */
        {0x1, 0, EPROTO}, /* A stream with no descriptor. */
        {0, 10, EPIPE},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        int ends[2];
        unit_socket_pair(ends);
        auto_buffer Buffer bytes = {0};
        put_header(&bytes, MESSAGE, 0, cases[i].kinds, cases[i].size);
        g_assert_true(io_write(ends[0], bytes.data, bytes.size, &wait_forever));
        close(ends[0]);
        Frame frame;
        g_assert_false(frame_receive_with_streams(ends[1], 10, &wait_forever, &frame));
        g_assert_cmpint(errno, ==, cases[i].code);
        close(ends[1]);
    }
}

TEST(readers_stay_within_random_input)
{
    g_autoptr(GRand) dice = unit_dice();
    guint lists = 0;
    for (int round = 0; round < 20000; round++) {
        size_t size = g_rand_int_range(dice, 1, 16);
        g_autofree uint8_t *bytes = g_malloc(size);
        for (size_t i = 0; i < size; i++)
            bytes[i] = g_rand_boolean(dice) ? 0 : g_rand_int_range(dice, 0, 4);
        Reader in = {bytes, size};
        auto_free const char **list = NULL;
        if (!take_strings(&in, &list))
            continue;
        auto_buffer Buffer again = {0};
        put_strings(&again, list);
        g_assert_cmpmem(again.data, again.size, bytes, size - in.left);
        lists += list[0] != NULL;
    }
    g_assert_cmpuint(lists, >, 100);
}

TEST(a_wait_ends_at_its_deadline_or_when_cancelled)
{
    int ends[2];
    unit_socket_pair(ends);
    char byte = 0;
    Wait brief = wait_for(1, -1), cancellable = {NO_DEADLINE, ends[1]};
    g_assert_cmpint(io_read(ends[0], &byte, 1, &brief), ==, -1);
    g_assert_cmpint(errno, ==, ETIMEDOUT);
    g_assert_true(io_write(ends[0], &byte, 1, &wait_forever));
    g_assert_cmpint(io_read(ends[0], &byte, 1, &cancellable), ==, -1);
    g_assert_cmpint(errno, ==, ECANCELED);
    close(ends[0]);
    close(ends[1]);
}

typedef struct {
    Link *link;
    GArray *streams; /* Descriptors that have arrived. */
    int ended;
} End;

typedef struct {
    Loop *loop;
    End ends[2];
    int raw; /* In place of the second end, when the test plays that by hand. */
} Pair;

static bool on_message(void *data, Frame *message)
{
    for (size_t i = 0; i < message->stream_count; i++) {
        int fd = steal_fd(&message->streams[i].fd);
        io_set_nonblocking(fd);
        g_array_append_val(((End *)data)->streams, fd);
    }
    return true;
}

static void on_end(void *data, int code)
{
    ((End *)data)->ended = code;
}

static Pair *pair_new(int links)
{
    int fds[2];
    unit_socket_pair(fds);
    Pair *pair = g_new0(Pair, 1);
    pair->loop = loop_new();
    pair->raw = links == 1 ? fds[1] : -1;
    for (int i = 0; i < links; i++) {
        End *end = &pair->ends[i];
        end->streams = g_array_new(FALSE, FALSE, sizeof(int));
        end->link = link_new(pair->loop, &(LinkOptions){fds[i], dup(fds[i]), false, i, RELAY_CHUNK,
                                                        on_message, on_end, end});
    }
    return pair;
}

static void pair_free(Pair *pair)
{
    for (End *end = pair->ends; end < pair->ends + 2 && end->link; end++) {
        link_free(end->link);
        for (guint i = 0; i < end->streams->len; i++)
            close_fd(&g_array_index(end->streams, int, i));
        g_array_unref(end->streams);
    }
    close_fd(&pair->raw);
    loop_free(pair->loop);
    g_free(pair);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pair, pair_free)

/* Until nothing more can happen. */
static void settle(Pair *pair)
{
    for (LoopBatch batch; loop_wait(pair->loop, 0, &batch), batch.count > 0;)
        loop_dispatch(pair->loop, &batch);
}

/* Returns the sender's end, and points at the receiver's. */
static int open_stream(Pair *pair, StreamKind kind, int *ret_far)
{
    Frame message = {.type = MESSAGE};
    int near;
    g_assert_true(frame_add_stream(&message, kind, &near));
    link_send(pair->ends[0].link, &message);
    settle(pair);
    GArray *arrived = pair->ends[1].streams;
    *ret_far = steal_fd(&g_array_index(arrived, int, arrived->len - 1));
    return near;
}

static size_t write_until_stalled(Pair *pair, int fd)
{
    static const char zeros[4096];
    size_t total = 0;
    for (ssize_t put; settle(pair), (put = write(fd, zeros, sizeof zeros)) > 0; total += put)
        g_assert_cmpuint(total, <, 8 * RELAY_WINDOW);
    return total;
}

TEST(a_deadline_holds_on_a_socket_that_blocks)
{
    int ends[2];
    g_assert_no_errno(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends));
    auto_close int near = ends[0], far = ends[1];
    auto_frame Frame frame = {0};
    memset(buffer_reserve(&frame.payload, 8 << 20), 0, 8 << 20);
    frame.payload.size = 8 << 20;
    Wait brief = wait_for(10, -1);
    g_assert_false(io_write(near, frame.payload.data, frame.payload.size, &brief));
    g_assert_cmpint(errno, ==, ETIMEDOUT);
    g_assert_false(frame_send(far, &frame, &brief));
    g_assert_cmpint(errno, ==, ETIMEDOUT);
}

TEST(a_stalled_stream_holds_up_no_other)
{
    g_autoptr(Pair) pair = pair_new(2);
    auto_close int unread = -1, far = -1;
    auto_close int stalled = open_stream(pair, STREAM_READ, &unread);
    auto_close int near = open_stream(pair, STREAM_DUPLEX, &far);
    size_t held = write_until_stalled(pair, stalled);
    g_assert_cmpuint(held, >=, RELAY_WINDOW);

    g_autoptr(GRand) dice = unit_dice();
    g_autoptr(GByteArray) data = unit_random_bytes(dice, 6 * RELAY_WINDOW);
    g_autoptr(GByteArray) received = g_byte_array_new();
    guint8 chunk[50000];
    for (size_t sent = 0; received->len < data->len; settle(pair)) {
        size_t wanted = g_rand_int_range(dice, 1, 99999);
        ssize_t put = write(far, data->data + sent, MIN(wanted, data->len - sent));
        ssize_t got = read(near, chunk, g_rand_int_range(dice, 1, sizeof chunk));
        sent += MAX(put, 0);
        g_byte_array_append(received, chunk, MAX(got, 0));
    }
    g_assert_cmpmem(received->data, received->len, data->data, data->len);

    /* And the stalled one has lost nothing, up to its end. */
    close_fd(&stalled);
    for (ssize_t got; settle(pair), (got = read(unread, chunk, sizeof chunk)); held -= got)
        g_assert_cmpint(got, >, 0);
    g_assert_cmpuint(held, ==, 0);
}

TEST(each_direction_closes_by_itself)
{
    g_autoptr(Pair) pair = pair_new(2);
    auto_close int far = -1;
    auto_close int near = open_stream(pair, STREAM_DUPLEX, &far);
    char byte = 'x';
    shutdown(near, SHUT_WR);
    g_assert_cmpint(write(far, &byte, 1), ==, 1);
    settle(pair);
    g_assert_cmpint(read(far, &byte, 1), ==, 0);
    g_assert_cmpint(read(near, &byte, 1), ==, 1);

    close_fd(&near);
    write_until_stalled(pair, far);
    g_assert_cmpint(errno, ==, EPIPE);
}

TEST(streams_close_when_their_link_ends)
{
    g_autoptr(Pair) pair = pair_new(1);
    Frame message = {.type = MESSAGE};
    auto_close int near = -1;
    g_assert_true(frame_add_stream(&message, STREAM_WRITE, &near));
    link_send(pair->ends[0].link, &message);
    close_fd(&pair->raw);
    settle(pair);
    g_assert_cmpint(pair->ends[0].ended, !=, 0);
    g_assert_cmpint(read(near, &(char){0}, 1), ==, 0);
}

static void play(Pair *pair, uint32_t type, uint32_t channel, uint32_t kinds, const void *payload,
                 uint32_t size)
{
    auto_buffer Buffer bytes = {0};
    put_header(&bytes, type, channel, kinds, size);
    put_bytes(&bytes, payload, size);
    for (size_t sent = 0; sent < bytes.size && !pair->ends[0].ended; settle(pair)) {
        ssize_t put = write(pair->raw, bytes.data + sent, bytes.size - sent);
        sent += MAX(put, 0);
    }
}

TEST(a_peer_that_ignores_its_window_is_cut_off)
{
    static const char chunk[RELAY_CHUNK];
    g_autoptr(Pair) pair = pair_new(1);
    play(pair, MESSAGE, 1, STREAM_READ, NULL, 0);
    for (uint32_t sent = 0; sent < RELAY_WINDOW; sent += sizeof chunk)
        play(pair, RELAY_DATA, 1, 0, chunk, sizeof chunk);
    g_assert_cmpint(pair->ends[0].ended, ==, 0);
    for (uint32_t sent = 0; sent < 8 * RELAY_WINDOW; sent += sizeof chunk)
        play(pair, RELAY_DATA, 1, 0, chunk, sizeof chunk);
    g_assert_cmpint(pair->ends[0].ended, ==, EPROTO);
}

TEST(a_peer_that_breaks_the_rules_is_cut_off)
{
    static const struct {
        uint32_t type, channel, kinds, size;
    } cases[] = {
        {RELAY_CREDIT, 1, 0, 4},      /* For more than was sent. */
        {RELAY_CREDIT, 1, 0, 3},      /* Cut short. */
        {RELAY_LAST_TYPE, 1, 0, 0},   /* Of no known type. */
        {MESSAGE, 1, STREAM_READ, 0}, /* A channel that is open. */
        {MESSAGE, 2, STREAM_READ, 0}, /* A channel that is ours to number. */
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        g_autoptr(Pair) pair = pair_new(1);
        play(pair, MESSAGE, 1, STREAM_DUPLEX, NULL, 0);
        play(pair, cases[i].type, cases[i].channel, cases[i].kinds, "\1\0\0", cases[i].size);
        g_assert_cmpint(pair->ends[0].ended, ==, EPROTO);
    }
}

TEST(a_peer_cannot_open_channels_without_end)
{
    struct rlimit descriptors;
    g_assert_no_errno(getrlimit(RLIMIT_NOFILE, &descriptors));
    descriptors.rlim_cur = MAX(descriptors.rlim_cur, 3 * (rlim_t)RELAY_CHANNELS_MAX);
    g_assert_no_errno(setrlimit(RLIMIT_NOFILE, &descriptors));
    g_autoptr(Pair) pair = pair_new(1);
    GArray *arrived = pair->ends[0].streams;
    uint32_t id = 1;
    for (int i = 0; i < RELAY_CHANNELS_MAX + 50; i++, id += 2)
        play(pair, MESSAGE, id, STREAM_READ, NULL, 0);
    g_assert_cmpuint(arrived->len, ==, RELAY_CHANNELS_MAX);

    /* One that we have closed gives its place up, whatever the peer does. */
    close_fd(&g_array_index(arrived, int, 0));
    for (int i = 0; i < 10; i++, id += 2)
        play(pair, MESSAGE, id, STREAM_READ, NULL, 0);
    g_assert_cmpuint(arrived->len, ==, RELAY_CHANNELS_MAX + 1);
    g_assert_cmpint(pair->ends[0].ended, ==, 0);
}

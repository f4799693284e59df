/* Frames, and the conversations that are made of them. */
#include "fuzz.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include "base/files.h"
#include "replies.h"
#include "repo/courier.h"
#include "server/carrier.h"
#include "wire/link.h"
#include "wire/relay.h"

#define PAYLOAD_MAX 600
/* Far more turns of the loop than an input has frames. */
#define TURNS_MAX 10000

static void check_strings(const Buffer *payload)
{
    Reader in = reader_of(payload);
    auto_free const char **list = NULL;
    auto_buffer Buffer again = {0};
    if (!take_strings(&in, &list))
        return;
    put_strings(&again, list);
    g_assert_cmpmem(again.data, again.size, payload->data, payload->size - in.left);
}

/* Writes out again each frame that it has read. */
static void read_frames(Pieces *pieces, const void *variant, GString *outcome)
{
    g_auto(Pair) in = pair_new();
    auto_close int out = memfd_create("frames", MFD_CLOEXEC);
    FrameReader reader = {.payload_max = PAYLOAD_MAX};
    for (errno = EAGAIN; errno == EAGAIN && pieces_next(pieces);) {
        pair_say(&in, pieces->bytes, pieces->size);
        for (Frame frame; frame_read(&reader, in.near, &frame); frame_clear(&frame)) {
            g_assert_cmpuint(frame.payload.size, <=, PAYLOAD_MAX);
            g_assert_true(frame_write(&frame, out, &(size_t){0}));
            check_strings(&frame.payload);
        }
        g_assert_true(errno == EAGAIN || errno == EPROTO || errno == EMSGSIZE);
    }
    frame_reader_clear(&reader);
    lseek(out, 0, SEEK_SET);
    g_autoptr(GString) written = drain(out);
    g_string_append_len(outcome, written->str, (gssize)written->len);
}

static void try_frames(Reader input)
{
    g_autoptr(GString) written = same_however_cut(read_frames, input, NULL);
    g_assert_true(begins(input, reader_of_text(written)));
}

/* A stream of each kind, so that the peer has channels to speak of. Two have bytes waiting. */
static Frame message_with_streams(uint32_t type, int ret_near[3])
{
    Frame message = {.type = type};
    for (StreamKind kind = STREAM_READ; kind <= STREAM_DUPLEX; kind++) {
        g_assert_true(frame_add_stream(&message, kind, &ret_near[kind - 1]));
        g_assert_true(!(kind & STREAM_READ) || write(ret_near[kind - 1], "out", 3) == 3);
    }
    return message;
}

/* No stream can have been given more than the peer has said in all. */
static void close_streams(int near[3], size_t said)
{
    for (int i = 0; i < 3; i++) {
        g_autoptr(GString) delivered = drain(near[i]);
        g_assert_cmpuint(delivered->len, <=, said);
        close(near[i]);
    }
}

typedef struct {
    Frame latest; /* Its streams stay open until the next. */
    int ending;
} Listener;

static bool on_message(void *data, Frame *message)
{
    Listener *listener = data;
    g_assert_cmpint(listener->ending, ==, 0);
    g_assert_cmpuint(message->type, >, RELAY_LAST_TYPE);
    for (size_t i = 0; i < message->stream_count; i++)
        g_assert_cmpint(message->streams[i].fd, >=, 0);
    frame_clear(&listener->latest);
    listener->latest = *message;
    *message = (Frame){0};
    return true;
}

static void on_end(void *data, int code)
{
    Listener *listener = data;
    g_assert_cmpint(listener->ending, ==, 0);
    g_assert_true(code == EPIPE || code == EPROTO || code == EMSGSIZE);
    listener->ending = code;
}

static void turn(Loop *loop)
{
    LoopBatch batch;
    loop_wait(loop, 0, &batch);
    loop_dispatch(loop, &batch);
}

/* Whatever a guest says, the link ends once, soon after its last byte. */
static void try_link(Reader input)
{
    g_auto(Pair) in = pair_new(), out = pair_new();
    Listener listener = {0};
    Loop *loop = must(loop_new());
    /* It gets copies, so that the peer can still write once it has closed them. */
    Link *link = link_new(loop, &(LinkOptions){dup(in.near), dup(out.near), false, false,
                                               PAYLOAD_MAX, on_message, on_end, &listener});
    int near[3];
    auto_frame Frame message = message_with_streams(RELAY_LAST_TYPE + 1, near);
    link_send(link, &message);
    for (g_auto(Pieces) pieces = {input, 1}; !listener.ending && pieces_next(&pieces); turn(loop))
        pair_say(&in, pieces.bytes, pieces.size);
    close_fd(&in.far);
    for (int turns = 0; !listener.ending; turn(loop))
        g_assert_cmpint(turns++, <, TURNS_MAX);

    close_streams(near, input.left);
    frame_clear(&listener.latest);
    link_free(link);
    loop_free(loop);
}

/* The input is a remote client's side of a WebSocket. Only a call's own frames pass the door. */
static void try_carrier(Reader input)
{
    g_auto(Pair) peer = pair_saying(input), door = pair_new();
    int near[3];
    Frame streams = message_with_streams(CALL_STREAMS, near);
    g_assert_true(frame_send(door.far, &streams, &wait_forever));
    frame_clear(&streams);

    g_autoptr(WebSocket) socket = websocket_new(peer.near, false, NULL, NULL);
    g_autoptr(Carrier) carrier = carrier_new(socket, false);
    Carriage carriage = carrier_run(carrier, door.near);
    g_assert_true(carriage == PEER_LOST || carriage == PEER_WRONG);
    close_streams(near, input.left);

    close_fd(&door.near);
    for (Frame frame; frame_receive(door.far, input.left, &wait_forever, &frame);) {
        g_assert_true(frame.type == CALL_REQUEST || frame.type == CALL_SIGNAL);
        g_assert_cmpuint(frame.stream_count, ==, 0);
        frame_clear(&frame);
    }
    g_assert_cmpint(errno, ==, EPIPE);
}

/* The input is a server's side. Nothing follows its last frame, and only that ends the call well.
 */
static void try_answers(Reader input)
{
    g_auto(Pair) peer = pair_saying(input), door = pair_new();
    g_autoptr(WebSocket) socket = websocket_new(peer.near, true, NULL, NULL);
    g_autoptr(Carrier) carrier = carrier_new(socket, true);
    Carriage carriage = carrier_run(carrier, door.near);
    g_assert_cmpint(carriage, !=, DOOR_CLOSED);

    close_fd(&door.near);
    bool has_ended = false;
    for (Frame frame; frame_receive_with_streams(door.far, input.left, &wait_forever, &frame);
         frame_clear(&frame)) {
        g_assert_false(has_ended);
        has_ended = frame.type == CALL_RESULT || frame.type == CALL_ERROR;
        g_assert_true(has_ended || frame.type == CALL_EVENT || frame.type == CALL_STREAMS);
        g_assert_true((frame.type == CALL_STREAMS) == (frame.stream_count > 0));
        g_autoptr(json_t) value = message_parse(&frame);
        g_autoptr(GError) error = NULL;
        if (frame.type == CALL_ERROR && !message_fail(value, &error))
            assert_utf8(error->message);
    }
    g_assert_cmpint(errno, ==, EPIPE);
    g_assert_true(has_ended == (carriage == CARRIED));
}

#define UPLOAD_MAX 100

static void check_ids(const GString *lines)
{
    char *line;
    for (gsize at = 0; (line = courier_next_line(lines, &at)); g_free(line))
        g_assert_true(matches("\\A([0-9a-f]{40}|[0-9a-f]{64})( |\\z)", line));
}

/* A message, a list and a file, as an upload has them. */
static void try_courier(Reader input)
{
    g_auto(Pair) peer = pair_saying(input);
    Courier courier = courier_of(peer.near, &wait_forever, UPLOAD_MAX);
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) message = courier_hear(&courier, &error);
    const char *id = NULL;
    if (!explained(message && courier_read_id(message, "tree", false, &id, &error), &error))
        return;
    g_autoptr(GString) lines = courier_receive_lines(&courier, !id, &error);
    if (!explained(lines, &error))
        return;
    check_ids(lines);

    g_autoptr(Scratch) scratch = must(scratch_new(g_get_tmp_dir(), NULL));
    g_autofree char *path = g_build_filename(scratch->path, "file", NULL);
    explained(courier_receive_file(&courier, path, NULL, &error), &error);
    struct stat status;
    g_assert_no_errno(stat(path, &status));
    g_assert_cmpint(status.st_size, <=, UPLOAD_MAX);
}

const Target link_target = {
    "link",
    1024,
    "wire/bytes.c wire/frame.c wire/link.c wire/relay.c server/carrier.c repo/courier.c "
    "sandbox/dial.c sandbox/process.c sandbox/sandbox.c",
    {
        {"frames", try_frames},
        {"link", try_link},
        {"carrier", try_carrier},
        {"answers", try_answers},
        {"courier", try_courier},
        {"unasked", try_unasked},
        {"process", try_process},
        {"numbers", try_numbers},
    },
};

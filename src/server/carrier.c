#include "server/carrier.h"

#include <signal.h>

#include "wire/relay.h"
#include "wire/scope.h"

/* What may wait for the door before the peer is no longer read. A client has room for a pager. */
#define CLIENT_QUEUE_MAX ((size_t)64 << 20)
#define SERVER_QUEUE_MAX ((size_t)4 << 10)
#define FRAMES_PER_TURN 16
#define LAST_OUTPUT_MS 1000
#define PARTING_MS 30000

struct Carrier {
    WebSocket *socket;
    bool is_client;
    Loop *loop;
    Relay *relay;

    FrameReader reader;
    GQueue arrived; /* Frames for the door. */
    size_t queued, offset;

    /* The server holds the last frame back until the streams are empty. So a result vouches for
     * all output, and a cut connection cannot pass for a short one. */
    Frame held;
    bool has_passed_last;
    uint32_t signal; /* The latest that could end a command. */
    gint64 deadline; /* Of the holding, and then of the peer's goodbye. */

    bool door_is_closed, peer_is_lost, peer_is_wrong;
};

static bool is_last(const Frame *frame)
{
    return frame->type == CALL_RESULT || frame->type == CALL_ERROR;
}

static void send_frame(void *data, Frame *frame)
{
    const Carrier *carrier = data;
    uint32_t kinds = 0;
    for (size_t i = 0; i < frame->stream_count; i++)
        kinds |= (uint32_t)frame->streams[i].kind << (2 * i);
    auto_buffer Buffer message = {0};
    put_u32(&message, frame->type);
    put_u32(&message, frame->channel);
    put_u32(&message, kinds);
    put_bytes(&message, frame->payload.data, frame->payload.size);
    if (!carrier->peer_is_lost)
        websocket_send(carrier->socket, false, message.data, message.size);
    frame_clear(frame);
    *frame = (Frame){0};
}

void carrier_send(Carrier *carrier, CallMessage type, const json_t *value)
{
    g_autofree char *line = json_to_line(value);
    Frame frame = {.type = type};
    put_bytes(&frame.payload, line, strlen(line));
    send_frame(carrier, &frame);
}

static bool decode(const void *bytes, size_t size, Frame *frame)
{
    Reader in = {bytes, size};
    uint32_t kinds;
    if (!take_u32(&in, &frame->type) || !take_u32(&in, &frame->channel) || !take_u32(&in, &kinds))
        return false;
    for (; kinds; kinds >>= 2) {
        if (!(kinds & 3) || frame->stream_count == FRAME_STREAMS_MAX)
            return false;
        frame->streams[frame->stream_count++] = (Stream){kinds & 3, -1};
    }
    put_bytes(&frame->payload, in.at, in.left);
    return true;
}

/* Only the server opens streams. */
static bool may_come(const Carrier *carrier, const Frame *frame)
{
    if (frame->type == CALL_STREAMS)
        return carrier->is_client && frame->stream_count;
    return !frame->stream_count &&
           (frame->type <= RELAY_LAST_TYPE ||
            (carrier->is_client ? frame->type == CALL_EVENT || is_last(frame)
                                : frame->type == CALL_REQUEST || frame->type == CALL_SIGNAL));
}

static void note_signal(Carrier *carrier, const Frame *frame)
{
    Reader in = reader_of(&frame->payload);
    uint32_t number;
    if (!take_u32(&in, &number) || number == SIGWINCH || number == SIGSTOP || number == SIGCONT)
        return;
    carrier->signal = number;
    if (!carrier->held.type)
        return;
    g_autoptr(GError) error = NULL;
    fail(&error, ERROR_CANCELLED, "interrupted");
    g_autoptr(json_t) reply = message_of_error(error);
    g_autofree char *line = json_to_line(reply);
    frame_clear(&carrier->held);
    carrier->held = (Frame){.type = CALL_ERROR};
    put_bytes(&carrier->held.payload, line, strlen(line));
    carrier->deadline = 0;
}

static bool take(Carrier *carrier, Frame *frame)
{
    if (frame->type <= RELAY_LAST_TYPE)
        return relay_receive(carrier->relay, frame);
    if (!relay_import(carrier->relay, frame))
        return false;
    if (frame->type == CALL_SIGNAL)
        note_signal(carrier, frame);
    carrier->has_passed_last = is_last(frame);
    carrier->queued += sizeof *frame + frame->payload.capacity;
    g_queue_push_tail(&carrier->arrived, g_memdup2(frame, sizeof *frame));
    *frame = (Frame){0};
    return true;
}

static void on_message(void *data, bool is_text, const void *bytes, size_t size)
{
    Carrier *carrier = data;
    auto_frame Frame frame = {0};
    if (!carrier->peer_is_wrong && !carrier->has_passed_last)
        carrier->peer_is_wrong = is_text || !decode(bytes, size, &frame) ||
                                 !may_come(carrier, &frame) || !take(carrier, &frame);
}

static void dequeue(Carrier *carrier)
{
    g_autofree Frame *first = g_queue_pop_head(&carrier->arrived);
    carrier->queued -= sizeof *first + first->payload.capacity;
    carrier->offset = 0;
    frame_clear(first);
}

static void write_door(Carrier *carrier, int door)
{
    while (carrier->arrived.head) {
        if (!frame_write(carrier->arrived.head->data, door, &carrier->offset) && errno == EAGAIN)
            return;
        dequeue(carrier);
    }
}

/* As on the socket, whoever has killed a command does not wait for a reader that has stalled. */
static void hold(Carrier *carrier, Frame *last)
{
    g_autoptr(json_t) result = carrier->signal ? message_parse(last) : NULL;
    if (last->type == CALL_ERROR ||
        json_get_integer(result, "exit_status") == 128 + (json_int_t)carrier->signal)
        carrier->deadline = now_ms() + LAST_OUTPUT_MS;
    carrier->held = *last;
    *last = (Frame){0};
}

static void release_held(Carrier *carrier)
{
    if (!carrier->held.type || (relay_has_unsent(carrier->relay) && now_ms() < carrier->deadline))
        return;
    send_frame(carrier, &carrier->held);
    carrier->has_passed_last = true;
    carrier->deadline = now_ms() + PARTING_MS;
}

static bool reads_door(const Carrier *carrier)
{
    return !carrier->held.type && !carrier->has_passed_last &&
           !websocket_is_congested(carrier->socket);
}

static void read_door(Carrier *carrier, int door)
{
    carrier->door_is_closed = poll(&(struct pollfd){door, POLLRDHUP, 0}, 1, 0) > 0;
    for (int i = 0; i < FRAMES_PER_TURN && reads_door(carrier); i++) {
        auto_frame Frame frame = {0};
        if (!frame_read(&carrier->reader, door, &frame)) {
            carrier->door_is_closed |= errno != EAGAIN;
            return;
        }
        relay_export(carrier->relay, &frame);
        if (is_last(&frame))
            hold(carrier, &frame);
        else
            send_frame(carrier, &frame);
    }
}

static void wake(void *data)
{
}

static void await_events(Carrier *carrier, gint64 deadline)
{
    LoopBatch batch;
    loop_wait(carrier->loop, wait_timeout(&(Wait){deadline, -1}), &batch);
    loop_dispatch(carrier->loop, &batch);
}

static void step(Carrier *carrier, int door)
{
    WebSocket *socket = carrier->socket;
    bool has_room = carrier->queued < (carrier->is_client ? CLIENT_QUEUE_MAX : SERVER_QUEUE_MAX);
    struct pollfd wanted = websocket_wants(socket, has_room);
    loop_watch(carrier->loop, wanted.fd, (uint32_t)wanted.events, wake, NULL);
    loop_watch(carrier->loop, door,
               EPOLLRDHUP | (reads_door(carrier) ? EPOLLIN : 0) | (carrier->queued ? EPOLLOUT : 0),
               wake, NULL);
    relay_set_paused(carrier->relay, websocket_is_congested(socket));
    await_events(carrier, MIN(carrier->deadline, now_ms() + WEBSOCKET_PING_MS));

    read_door(carrier, door);
    carrier->peer_is_lost = !websocket_step(socket, has_room);
    if (!carrier->peer_is_lost)
        release_held(carrier);
    write_door(carrier, door);
}

/* The server waits for the client to hang up, since closing first could lose what is on its way. */
static bool is_over(const Carrier *carrier)
{
    return carrier->door_is_closed || carrier->peer_is_lost || carrier->peer_is_wrong ||
           (carrier->has_passed_last && (carrier->is_client || now_ms() >= carrier->deadline));
}

/* What has come is passed on, however the call has ended, and needs the peer no longer. */
static void deliver_rest(Carrier *carrier, int door)
{
    carrier->peer_is_lost = true;
    websocket_hang_up(carrier->socket);
    relay_set_paused(carrier->relay, true);
    while (carrier->queued || relay_has_undelivered(carrier->relay)) {
        loop_watch(carrier->loop, door, carrier->queued ? EPOLLOUT : 0, wake, NULL);
        await_events(carrier, NO_DEADLINE);
        write_door(carrier, door);
    }
}

Carriage carrier_run(Carrier *carrier, int door)
{
    while (!is_over(carrier))
        step(carrier, door);
    Carriage carriage = carrier->has_passed_last  ? CARRIED
                        : carrier->peer_is_wrong  ? PEER_WRONG
                        : carrier->door_is_closed ? DOOR_CLOSED
                                                  : PEER_LOST;
    loop_watch(carrier->loop, websocket_wants(carrier->socket, false).fd, 0, wake, NULL);
    if (carrier->is_client && carriage != DOOR_CLOSED)
        deliver_rest(carrier, door);
    relay_free(g_steal_pointer(&carrier->relay));
    websocket_set_receiver(carrier->socket, NULL, NULL, WEBSOCKET_MESSAGE_MAX);
    carrier->peer_is_lost = false; /* It may have stopped only its writing. */
    return carriage;
}

Carrier *carrier_new(WebSocket *socket, bool is_client)
{
    Carrier *carrier = g_new(Carrier, 1);
    *carrier = (Carrier){socket, is_client, must(loop_new()), .deadline = NO_DEADLINE,
                         .reader = {.payload_max = CALL_PAYLOAD_MAX, .takes_fds = true}};
    carrier->relay = relay_new(carrier->loop, is_client, send_frame, carrier);
    websocket_set_receiver(socket, on_message, carrier,
                           FRAME_HEADER_SIZE +
                               (is_client ? CALL_PAYLOAD_MAX : CARRIER_REQUEST_MAX));
    return carrier;
}

void carrier_free(Carrier *carrier)
{
    if (!carrier)
        return;
    while (carrier->arrived.head)
        dequeue(carrier);
    frame_clear(&carrier->held);
    frame_reader_clear(&carrier->reader);
    relay_free(carrier->relay);
    loop_free(carrier->loop);
    g_free(carrier);
}

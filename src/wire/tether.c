#include "wire/tether.h"

#include <sys/socket.h>

#include "wire/scope.h"
#include "wire/station_protocol.h"

/* Frames each way, before the owner's other descriptors get a turn. */
#define FRAMES_PER_STEP 32

Tether tether_new(int inner)
{
    return (Tether){.inner = inner, .carrier = -1, .reader.payload_max = TETHER_CHUNK};
}

void tether_clear(Tether *tether)
{
    tether_detach(tether);
    close_fd(&tether->inner);
    buffer_clear(&tether->kept);
}

/* What is in the inbox was never acknowledged, and will come again. */
void tether_detach(Tether *tether)
{
    tether->carrier = -1;
    buffer_clear(&tether->inbox);
    frame_reader_clear(&tether->reader);
    frame_clear(&tether->outgoing);
    tether->outgoing.type = 0;
    tether->has_said_end = tether->has_heard_end = false;
}

static bool forget_up_to(Tether *tether, uint64_t received, size_t most)
{
    if (received < tether->acknowledged || received - tether->acknowledged > most)
        return refuse(EPROTO);
    size_t count = (size_t)(received - tether->acknowledged);
    buffer_consume(&tether->kept, count);
    tether->acknowledged = received;
    tether->sent = most - count;
    return true;
}

bool tether_attach(Tether *tether, int carrier, uint64_t peer_received)
{
    tether_detach(tether);
    if (!forget_up_to(tether, peer_received, tether->kept.size))
        return false;
    tether->carrier = carrier;
    tether->sent = 0;
    tether->reported = tether->received;
    tether->heard_at = tether->spoke_at = now_ms();
    return true;
}

static bool take_frame(Tether *tether, const Frame *frame)
{
    Reader in = reader_of(&frame->payload);
    uint64_t received;
    switch (frame->type) {
    case TETHER_DATA:
        if (tether->has_heard_end || tether->inbox.size + in.left > TETHER_WINDOW)
            return refuse(EPROTO);
        put_bytes(&tether->inbox, in.at, in.left);
        return true;
    case TETHER_RECEIVED:
        return take_u64(&in, &received) && forget_up_to(tether, received, tether->sent);
    case TETHER_END:
        tether->has_heard_end = true;
        return true;
    default:
        return refuse(EPROTO);
    }
}

static bool listen_to_peer(Tether *tether)
{
    for (int i = 0; i < FRAMES_PER_STEP; i++) {
        auto_frame Frame frame = {0};
        if (!frame_read(&tether->reader, tether->carrier, &frame))
            return errno == EAGAIN &&
                   (now_ms() < tether->heard_at + TETHER_SILENCE_MS || refuse(ETIMEDOUT));
        tether->heard_at = now_ms();
        if (!take_frame(tether, &frame))
            return false;
    }
    return true;
}

/* What an inner end that has gone cannot take is dropped. */
static void deliver(Tether *tether)
{
    Buffer *inbox = &tether->inbox;
    ssize_t put = inbox->size ? send(tether->inner, inbox->data, inbox->size, MSG_NOSIGNAL) : 0;
    size_t count = put >= 0 ? (size_t)put : errno == EAGAIN ? 0 : inbox->size;
    buffer_consume(inbox, count);
    tether->received += count;
    if (tether->has_heard_end && !inbox->size)
        shutdown(tether->inner, SHUT_WR);
}

static void collect(Tether *tether)
{
    Buffer *kept = &tether->kept;
    size_t room = TETHER_WINDOW - kept->size;
    room = room < 8 * TETHER_CHUNK ? room : 8 * TETHER_CHUNK;
    if (tether->has_ended || !room)
        return;
    ssize_t got = read(tether->inner, buffer_reserve(kept, room), room);
    kept->size += got > 0 ? (size_t)got : 0;
    tether->has_ended = got == 0 || (got < 0 && errno != EAGAIN);
}

static StationMessage next_to_say(const Tether *tether)
{
    if (tether->received - tether->reported >= TETHER_WINDOW / 8)
        return TETHER_RECEIVED;
    if (tether->sent < tether->kept.size)
        return TETHER_DATA;
    if (tether->has_ended && !tether->has_said_end)
        return TETHER_END;
    return now_ms() >= tether->spoke_at + TETHER_PING_MS ? TETHER_RECEIVED : 0;
}

static void compose(Tether *tether, StationMessage type)
{
    size_t left = tether->kept.size - tether->sent;
    size_t size = left < TETHER_CHUNK ? left : TETHER_CHUNK;
    tether->outgoing = (Frame){.type = type};
    tether->written = 0;
    if (type == TETHER_DATA) {
        put_bytes(&tether->outgoing.payload, tether->kept.data + tether->sent, size);
        tether->sent += size;
    } else if (type == TETHER_RECEIVED) {
        put_u64(&tether->outgoing.payload, tether->reported = tether->received);
    }
}

static bool speak(Tether *tether)
{
    for (int i = 0; i < FRAMES_PER_STEP; i++) {
        if (!tether->outgoing.type)
            compose(tether, next_to_say(tether));
        if (!tether->outgoing.type)
            break;
        if (!frame_write(&tether->outgoing, tether->carrier, &tether->written))
            return errno == EAGAIN;
        tether->has_said_end |= tether->outgoing.type == TETHER_END;
        tether->spoke_at = now_ms();
        frame_clear(&tether->outgoing);
        tether->outgoing.type = 0;
    }
    return true;
}

bool tether_step(Tether *tether)
{
    collect(tether);
    if (tether->carrier < 0)
        return true;
    bool is_whole = listen_to_peer(tether);
    int code = errno;
    deliver(tether);
    if (is_whole ? speak(tether) : refuse(code))
        return true;
    tether_detach(tether);
    return false;
}

int64_t tether_wants(const Tether *tether, struct pollfd ret[2])
{
    bool has_room = !tether->has_ended && tether->kept.size < TETHER_WINDOW;
    short inner = (short)((has_room ? POLLIN : 0) | (tether->inbox.size ? POLLOUT : 0));
    bool has_words = tether->outgoing.type || next_to_say(tether);
    ret[0] = (struct pollfd){inner ? tether->inner : -1, inner, 0};
    ret[1] = (struct pollfd){tether->carrier, (short)(POLLIN | (has_words ? POLLOUT : 0)), 0};
    if (tether->carrier < 0)
        return NO_DEADLINE;
    int64_t ping_at = tether->spoke_at + TETHER_PING_MS;
    int64_t cut_at = tether->heard_at + TETHER_SILENCE_MS;
    return has_words || cut_at < ping_at ? cut_at : ping_at;
}

bool tether_is_over(const Tether *tether)
{
    return tether->has_said_end || (tether->has_heard_end && !tether->inbox.size);
}

#include "wire/relay.h"

#include <sys/ioctl.h>
#include <sys/queue.h>
#include <sys/socket.h>

#include "wire/scope.h"

/* RELAY_CHANNELS_MAX stops only the peer from opening more. This also bounds those that we open,
 * which a peer can keep alive by never reading them. Any more are closed at once. */
#define ALL_CHANNELS_MAX ((size_t)4 * RELAY_CHANNELS_MAX)

typedef struct Channel {
    LIST_ENTRY(Channel) peers;
    Relay *relay;
    uint32_t id;
    int fd;

    bool sending; /* From the descriptor to the peer. */
    uint32_t credit;

    bool receiving; /* From the peer to the descriptor. */
    bool peer_ended;
    Buffer pending;
    uint32_t owed; /* Taken by the descriptor but not yet credited. */
} Channel;

struct Relay {
    Loop *loop;
    RelaySend *send;
    void *data;
    LIST_HEAD(, Channel) channels;
    size_t count;
    bool paused;
    /* Ids go up in twos, odd from the guest. A frame for an id that is gone is merely late. */
    uint32_t next_id;
};

static void on_ready(void *data);

static void watch(Channel *channel)
{
    bool can_send = channel->sending && channel->credit && !channel->relay->paused;
    uint32_t events = (can_send ? EPOLLIN : 0) | (channel->pending.size ? EPOLLOUT : 0) |
                      (channel->sending ? 0 : EPOLLHUP);
    loop_watch(channel->relay->loop, channel->fd, events, on_ready, channel);
}

static void channel_free(Channel *channel)
{
    LIST_REMOVE(channel, peers);
    channel->relay->count--;
    loop_close(channel->relay->loop, &channel->fd);
    buffer_clear(&channel->pending);
    free(channel);
}

static void settle(Channel *channel)
{
    if (channel->sending || channel->receiving)
        watch(channel);
    else
        channel_free(channel);
}

static void channel_new(Relay *relay, uint32_t id, int fd, bool sending, bool receiving)
{
    Channel *channel = must(malloc(sizeof *channel));
    *channel = (Channel){.relay = relay, .id = id, .fd = fd, .credit = RELAY_WINDOW};
    channel->sending = sending;
    channel->receiving = receiving;
    LIST_INSERT_HEAD(&relay->channels, channel, peers);
    relay->count++;
    watch(channel);
}

static Channel *find(const Relay *relay, uint32_t id)
{
    Channel *channel = LIST_FIRST(&relay->channels);
    while (channel && channel->id != id)
        channel = LIST_NEXT(channel, peers);
    return channel;
}

static void tell(Relay *relay, uint32_t type, uint32_t id)
{
    relay->send(relay->data, &(Frame){.type = type, .channel = id});
}

static void send_some(Channel *channel)
{
    Relay *relay = channel->relay;
    if (!channel->sending || !channel->credit || relay->paused)
        return;
    uint8_t chunk[RELAY_CHUNK];
    ssize_t got =
        read(channel->fd, chunk, channel->credit < sizeof chunk ? channel->credit : sizeof chunk);
    if (got > 0) {
        Frame frame = {.type = RELAY_DATA, .channel = channel->id};
        put_bytes(&frame.payload, chunk, (size_t)got);
        channel->credit -= (uint32_t)got;
        relay->send(relay->data, &frame);
    } else if (got == 0 || errno != EAGAIN) {
        channel->sending = false;
        tell(relay, RELAY_END, channel->id);
    }
}

static void stop_receiving(Channel *channel)
{
    channel->receiving = false;
    buffer_clear(&channel->pending);
    tell(channel->relay, RELAY_STOP, channel->id);
}

static void receive_some(Channel *channel)
{
    Relay *relay = channel->relay;
    Buffer *pending = &channel->pending;
    ssize_t put = pending->size ? write(channel->fd, pending->data, pending->size) : 0;
    if (put < 0 && errno != EAGAIN) {
        stop_receiving(channel);
        return;
    }
    if (put > 0) {
        buffer_consume(pending, (size_t)put);
        channel->owed += (uint32_t)put;
    }
    if (channel->owed >= RELAY_WINDOW / 4) {
        Frame frame = {.type = RELAY_CREDIT, .channel = channel->id};
        put_u32(&frame.payload, channel->owed);
        channel->owed = 0;
        relay->send(relay->data, &frame);
    }
    if (channel->receiving && channel->peer_ended && !pending->size) {
        /* A pipe has no other direction, so settle() is about to close it. */
        shutdown(channel->fd, SHUT_WR);
        channel->receiving = false;
    }
}

/* A write would show this too, but only a peer that sends gives anything to write. */
static bool is_forsaken(const Channel *channel)
{
    return channel->receiving && !channel->sending && !channel->pending.size &&
           poll(&(struct pollfd){channel->fd, 0, 0}, 1, 0) > 0;
}

static void on_ready(void *data)
{
    receive_some(data);
    send_some(data);
    if (is_forsaken(data))
        stop_receiving(data);
    settle(data);
}

static bool apply(Channel *channel, const Frame *frame)
{
    Reader in = reader_of(&frame->payload);
    uint32_t credit;
    switch (frame->type) {
    case RELAY_DATA:
        if (channel->peer_ended || channel->pending.size + channel->owed + in.left > RELAY_WINDOW)
            return false;
        if (channel->receiving)
            put_bytes(&channel->pending, in.at, in.left);
        return true;
    case RELAY_CREDIT:
        if (!take_u32(&in, &credit) || credit > RELAY_WINDOW - channel->credit)
            return false;
        channel->credit += credit;
        return true;
    case RELAY_END:
        channel->peer_ended = true;
        return true;
    case RELAY_STOP:
        shutdown(channel->fd, SHUT_RD);
        channel->sending = false;
        return true;
    default:
        return false;
    }
}

bool relay_receive(Relay *relay, const Frame *frame)
{
    Channel *channel = find(relay, frame->channel);
    if (!channel)
        return true;
    if (!apply(channel, frame))
        return refuse(EPROTO);
    receive_some(channel);
    settle(channel);
    return true;
}

void relay_export(Relay *relay, Frame *message)
{
    message->channel = relay->next_id;
    for (size_t i = 0; i < message->stream_count; i++, relay->next_id += 2) {
        Stream *stream = &message->streams[i];
        io_set_nonblocking(stream->fd);
        if (relay->count < ALL_CHANNELS_MAX)
            channel_new(relay, relay->next_id, steal_fd(&stream->fd), stream->kind & STREAM_READ,
                        stream->kind & STREAM_WRITE);
        close_fd(&stream->fd);
    }
}

bool relay_import(Relay *relay, Frame *message)
{
    bool whole = true;
    uint32_t id = message->channel;
    for (size_t i = 0; i < message->stream_count; i++, id += 2) {
        StreamKind kind = message->streams[i].kind;
        int near;
        if (id % 2 == relay->next_id % 2 || find(relay, id))
            return refuse(EPROTO);
        if (relay->count < RELAY_CHANNELS_MAX && stream_open(kind, &near, &message->streams[i])) {
            channel_new(relay, id, near, kind & STREAM_WRITE, kind & STREAM_READ);
        } else {
            tell(relay, RELAY_END, id);
            tell(relay, RELAY_STOP, id);
            whole = false;
        }
    }
    return whole || refuse(EMFILE);
}

void relay_set_paused(Relay *relay, bool paused)
{
    if (relay->paused == paused)
        return;
    relay->paused = paused;
    for (Channel *each = LIST_FIRST(&relay->channels); each; each = LIST_NEXT(each, peers))
        watch(each);
}

bool relay_has_unsent(const Relay *relay)
{
    int waiting = 0;
    for (Channel *each = LIST_FIRST(&relay->channels); each; each = LIST_NEXT(each, peers))
        if (each->sending && ioctl(each->fd, FIONREAD, &waiting) == 0 && waiting)
            return true;
    return false;
}

bool relay_has_undelivered(const Relay *relay)
{
    for (Channel *each = LIST_FIRST(&relay->channels); each; each = LIST_NEXT(each, peers))
        if (each->pending.size)
            return true;
    return false;
}

Relay *relay_new(Loop *loop, bool is_guest, RelaySend *send, void *data)
{
    Relay *relay = must(malloc(sizeof *relay));
    *relay = (Relay){.loop = loop, .send = send, .data = data, .next_id = is_guest};
    return relay;
}

void relay_free(Relay *relay)
{
    if (!relay)
        return;
    for (Channel *each = LIST_FIRST(&relay->channels), *next; each; each = next) {
        next = LIST_NEXT(each, peers);
        channel_free(each);
    }
    free(relay);
}

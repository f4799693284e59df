#include "wire/link.h"

#include <sys/queue.h>

#include "wire/relay.h"
#include "wire/scope.h"

/* Above this many queued bytes the relay stops reading its streams. */
#define CONGESTED ((size_t)1 << 20)

/* Each time that this much more has come, the link counts as busy. */
#define BUSY ((size_t)1 << 20)

/* Frames read before the loop's other descriptors get a turn. */
#define FRAMES_PER_TURN 16

typedef struct Queued {
    STAILQ_ENTRY(Queued) next;
    Frame frame;
    size_t offset;
} Queued;

struct Link {
    Loop *loop;
    LinkOptions options;
    FrameReader reader;
    Relay *relay; /* NULL when descriptors are passed, and after the end. */
    STAILQ_HEAD(, Queued) queue;
    size_t queued;
    int failure;     /* Why writing stopped. */
    size_t received; /* Since `busy_at`. */
    int64_t busy_at;
};

static size_t cost(const Queued *queued)
{
    return sizeof *queued + queued->frame.payload.capacity;
}

static void dequeue(Link *link)
{
    Queued *first = STAILQ_FIRST(&link->queue);
    STAILQ_REMOVE_HEAD(&link->queue, next);
    link->queued -= cost(first);
    frame_clear(&first->frame);
    free(first);
}

static void release(Link *link)
{
    loop_close(link->loop, &link->options.in);
    loop_close(link->loop, &link->options.out);
    relay_free(link->relay);
    link->relay = NULL;
    frame_reader_clear(&link->reader);
    while (!STAILQ_EMPTY(&link->queue))
        dequeue(link);
}

static void end(Link *link, int code)
{
    release(link);
    link->options.on_end(link->options.data, code);
}

static void on_writable(void *data);

/* Never ends the link: its caller may be in the middle of the relay or of a handler. */
static void flush(Link *link)
{
    while (!link->failure && !STAILQ_EMPTY(&link->queue)) {
        Queued *first = STAILQ_FIRST(&link->queue);
        if (frame_write(&first->frame, link->options.out, &first->offset))
            dequeue(link);
        else if (errno == EAGAIN)
            break;
        else
            link->failure = errno;
    }
    if (link->queued > LINK_QUEUE_MAX)
        link->failure = ENOBUFS;
    loop_watch(link->loop, link->options.out, link->queued ? EPOLLOUT : 0, on_writable, link);
    if (link->relay)
        relay_set_paused(link->relay, link->queued > CONGESTED);
}

static void on_writable(void *data)
{
    Link *link = data;
    flush(link);
    if (link->failure)
        end(link, link->failure);
}

static void enqueue(void *data, Frame *frame)
{
    Link *link = data;
    if (link->failure || link->options.out < 0) {
        frame_clear(frame);
        return;
    }
    Queued *queued = must(calloc(1, sizeof *queued));
    queued->frame = *frame;
    *frame = (Frame){0};
    STAILQ_INSERT_TAIL(&link->queue, queued, next);
    link->queued += cost(queued);
    flush(link);
}

void link_send(Link *link, Frame *message)
{
    if (link->relay)
        relay_export(link->relay, message);
    enqueue(link, message);
}

bool link_is_flushed(const Link *link)
{
    return STAILQ_EMPTY(&link->queue);
}

static bool deliver(Link *link, Frame *frame)
{
    if (link->relay && frame->type <= RELAY_LAST_TYPE)
        return relay_receive(link->relay, frame);
    /* A message whose streams find no room is dropped; the sender sees them close. */
    if (link->relay && !relay_import(link->relay, frame))
        return errno != EPROTO;
    return link->options.on_message(link->options.data, frame);
}

static void count_received(Link *link, size_t size)
{
    link->received += size;
    if (link->received >= BUSY)
        link->busy_at = now_ms();
    link->received %= BUSY;
}

int64_t link_busy_at(const Link *link)
{
    return link->busy_at;
}

static void on_readable(void *data)
{
    Link *link = data;
    for (int i = 0; i < FRAMES_PER_TURN; i++) {
        auto_frame Frame frame = {0};
        if (!frame_read(&link->reader, link->options.in, &frame)) {
            if (errno != EAGAIN)
                end(link, errno);
            return;
        }
        count_received(link, frame.payload.size);
        if (!deliver(link, &frame) || link->failure) {
            end(link, link->failure ? link->failure : EPROTO);
            return;
        }
    }
}

Link *link_new(Loop *loop, const LinkOptions *options)
{
    Link *link = must(calloc(1, sizeof *link));
    link->loop = loop;
    link->options = *options;
    link->reader.payload_max = options->payload_max;
    link->reader.takes_fds = options->passes_fds;
    STAILQ_INIT(&link->queue);
    if (!options->passes_fds)
        link->relay = relay_new(loop, options->is_guest, enqueue, link);
    io_set_nonblocking(options->in);
    io_set_nonblocking(options->out);
    loop_watch(loop, options->in, EPOLLIN, on_readable, link);
    return link;
}

void link_free(Link *link)
{
    if (link)
        release(link);
    free(link);
}

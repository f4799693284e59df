#include "guest/output.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/timerfd.h>

#include "wire/bulk.h"
#include "wire/scope.h"
#include "wire/stream.h"

#define SPLICE_MAX ((size_t)1 << 20)

/* After `exec > >(tee log)` the last of a script's output is written by a child that outlives it.
 * So the stream ends only when the pipe does, or has been quiet for one tick, or has gone on for
 * this many ticks or bytes more. */
#define TICK_NS 250000000
#define TICKS_MAX 8
#define LATE_BYTES_MAX ((size_t)1 << 20)

struct Output {
    Loop *loop;
    int pipe, stream;
    bool stream_is_full;
    size_t passed; /* Up to BULK_AFTER. */

    bool finished;
    /* Once finished. */
    size_t left, left_at_tick;
    int timer, ticks;
};

static void pump(void *data);

static void settle(Output *output)
{
    if (output->pipe < 0 || (output->finished && !output->left)) {
        loop_close(output->loop, &output->stream);
        loop_close(output->loop, &output->timer);
        output->stream_is_full = false;
    }
    loop_watch(output->loop, output->pipe, output->stream_is_full ? 0 : EPOLLIN, pump, output);
    loop_watch(output->loop, output->stream, output->stream_is_full ? EPOLLOUT : 0, pump, output);
    if (output->finished && output->pipe < 0)
        free(output);
}

static size_t unread(int pipe)
{
    int count = 0;
    ioctl(pipe, FIONREAD, &count);
    return (size_t)count;
}

static void pump(void *data)
{
    Output *output = data;
    char discarded[16 << 10];
    ssize_t moved = output->stream < 0
                        ? read(output->pipe, discarded, sizeof discarded)
                        : splice(output->pipe, NULL, output->stream, NULL,
                                 output->finished ? output->left : SPLICE_MAX, SPLICE_F_NONBLOCK);
    bool blocked = moved < 0 && errno == EAGAIN;
    output->stream_is_full = blocked && output->stream >= 0 && unread(output->pipe);
    if (moved > 0 && output->passed < BULK_AFTER && (output->passed += (size_t)moved) >= BULK_AFTER)
        bulk_widen(output->pipe);
    if (moved > 0 && output->left)
        output->left -= (size_t)moved;
    /* If the reader is gone, closing the pipe gives the writer its SIGPIPE. */
    if (moved <= 0 && !blocked)
        loop_close(output->loop, &output->pipe);
    settle(output);
}

static void on_tick(void *data)
{
    Output *output = data;
    if (read(output->timer, &(uint64_t){0}, sizeof(uint64_t)) < 0 || output->stream_is_full)
        return;
    size_t waiting = unread(output->pipe);
    bool is_quiet = output->left == output->left_at_tick && !waiting;
    if (is_quiet || ++output->ticks >= TICKS_MAX) {
        output->left = waiting < output->left ? waiting : output->left;
        loop_close(output->loop, &output->timer);
    }
    output->left_at_tick = output->left;
    settle(output);
}

Output *output_new(Loop *loop, int stream, int *ret_writer)
{
    Stream writer;
    int pipe;
    if (!stream_open(STREAM_WRITE, &pipe, &writer)) {
        close_fd(&stream);
        return NULL;
    }
    Output *output = must(malloc(sizeof *output));
    *output = (Output){.loop = loop, .pipe = pipe, .stream = stream, .timer = -1};
    loop_watch(loop, pipe, EPOLLIN, pump, output);
    *ret_writer = writer.fd;
    return output;
}

void output_finish(Output *output)
{
    static const struct itimerspec every_tick = {{0, TICK_NS}, {0, TICK_NS}};
    if (!output)
        return;
    output->finished = true;
    output->timer =
        output->pipe < 0 ? -1 : timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    bool is_timed = timerfd_settime(output->timer, 0, &every_tick, NULL) == 0;
    output->left = output->left_at_tick = unread(output->pipe) + (is_timed ? LATE_BYTES_MAX : 0);
    loop_watch(output->loop, output->timer, EPOLLIN, on_tick, output);
    settle(output);
}

#include "guest/output.h"

#include <fcntl.h>
#include <sys/ioctl.h>

#include "wire/scope.h"
#include "wire/stream.h"

#define SPLICE_MAX ((size_t)1 << 20)

struct Output {
    Loop *loop;
    int pipe, stream;
    bool stream_is_full;
    bool finished;
    size_t left; /* Once finished: what is still to deliver. */
};

static void pump(void *data);

static void settle(Output *output)
{
    if (output->pipe < 0 || (output->finished && !output->left)) {
        loop_close(output->loop, &output->stream);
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
    if (moved > 0 && output->left)
        output->left -= (size_t)moved;
    /* If the reader is gone, closing the pipe gives the writer its SIGPIPE. */
    if (moved <= 0 && !blocked)
        loop_close(output->loop, &output->pipe);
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
    *output = (Output){.loop = loop, .pipe = pipe, .stream = stream};
    loop_watch(loop, pipe, EPOLLIN, pump, output);
    *ret_writer = writer.fd;
    return output;
}

void output_finish(Output *output)
{
    if (!output)
        return;
    output->finished = true;
    output->left = unread(output->pipe);
    settle(output);
}

#include "gateway/tunnel.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/socket.h>

#include "wire/scope.h"

#define CHUNK ((size_t)64 << 10)

/* A download that fills a whole chunk goes on through a pipe, uncopied. All of a user's pipes
 * share one budget in the kernel, so the engine takes only a few. */
#define PIPE_SIZE ((size_t)1 << 20)
#define PIPES_MAX 8

#define PROBE_AFTER_SECONDS 15

static int pipes_in_use;

typedef struct {
    int from, to;
    Buffer copied; /* Received, and not yet sent. */
    int pipe[2];
    size_t piped; /* The same, in the pipe. */
    bool has_ended;
} Direction;

static void direction_clear(Direction *direction)
{
    buffer_clear(&direction->copied);
    if (direction->pipe[0] >= 0)
        g_atomic_int_add(&pipes_in_use, -1);
    close_fd(&direction->pipe[0]);
    close_fd(&direction->pipe[1]);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Direction, direction_clear)

static bool is_holding(const Direction *direction)
{
    return direction->copied.size || direction->piped;
}

static struct pollfd wants(const Direction *direction)
{
    if (is_holding(direction))
        return (struct pollfd){direction->to, POLLOUT, 0};
    return (struct pollfd){direction->has_ended ? -1 : direction->from, POLLIN, 0};
}

static void take_pipe(Direction *direction)
{
    /* Waking for every packet, ahead of both ends, costs a download a sixth of its speed. */
    sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    if (g_atomic_int_add(&pipes_in_use, 1) < PIPES_MAX &&
        pipe2(direction->pipe, O_CLOEXEC | O_NONBLOCK) == 0)
        fcntl(direction->pipe[0], F_SETPIPE_SZ, PIPE_SIZE);
    else
        g_atomic_int_add(&pipes_in_use, -1);
}

/* `got` is what a read returned. */
static bool note_read(Direction *direction, ssize_t got)
{
    direction->has_ended = got == 0;
    if (direction->has_ended)
        shutdown(direction->to, SHUT_WR);
    return got >= 0 || errno == EAGAIN;
}

static bool send_some(Direction *direction)
{
    Buffer *copied = &direction->copied;
    ssize_t put = 0;
    if (copied->size) {
        put = send(direction->to, copied->data, copied->size, MSG_DONTWAIT | MSG_NOSIGNAL);
        buffer_consume(copied, (size_t)MAX(put, 0));
    } else if (direction->piped) {
        put = splice(direction->pipe[0], NULL, direction->to, NULL, direction->piped,
                     SPLICE_F_NONBLOCK);
        direction->piped -= (size_t)MAX(put, 0);
    }
    return put >= 0 || errno == EAGAIN;
}

static bool receive_answer(Direction *down, PlainHttp *http)
{
    ssize_t got;
    if (down->pipe[1] >= 0 && !(http && plain_http_awaits_answer(http))) {
        got = splice(down->from, NULL, down->pipe[1], NULL, PIPE_SIZE, SPLICE_F_NONBLOCK);
        down->piped = (size_t)MAX(got, 0);
        return note_read(down, got);
    }
    got = recv(down->from, buffer_reserve(&down->copied, CHUNK), CHUNK, MSG_DONTWAIT);
    down->copied.size = (size_t)MAX(got, 0);
    if (got > 0 && http)
        plain_http_observe(http, reader_of(&down->copied));
    if (down->copied.size == CHUNK && down->pipe[1] < 0)
        take_pipe(down);
    return note_read(down, got);
}

static bool receive_request(Direction *up, PlainHttp *http, bool *ret_refused)
{
    uint8_t chunk[CHUNK];
    ssize_t got = recv(up->from, chunk, sizeof chunk, MSG_DONTWAIT);
    if (got > 0 && http)
        *ret_refused = !plain_http_feed(http, (Reader){chunk, (size_t)got}, &up->copied);
    else if (got > 0)
        put_bytes(&up->copied, chunk, (size_t)got);
    return !*ret_refused && note_read(up, got);
}

TunnelEnd tunnel_run(int inside, int outside, Buffer *first, PlainHttp *http, const Wait *wait)
{
    g_auto(Direction) up = {inside, outside, *first, {-1, -1}, 0, false};
    g_auto(Direction) down = {outside, inside, {0}, {-1, -1}, 0, false};
    *first = (Buffer){0};
    io_set_nonblocking(inside);
    /* A client that has closed looks like one that has only said all, until it is probed. */
    setsockopt(inside, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(inside, IPPROTO_TCP, TCP_KEEPIDLE, &(int){PROBE_AFTER_SECONDS}, sizeof(int));
    for (bool refused = false; !up.has_ended || !down.has_ended;) {
        struct pollfd fds[] = {wants(&up), wants(&down), {up.has_ended ? inside : -1, 0, 0}};
        if (!io_poll(fds, COUNT(fds), wait) || fds[2].revents)
            return TUNNEL_BROKEN;
        if (fds[0].revents && !is_holding(&up) && !receive_request(&up, http, &refused))
            return refused ? TUNNEL_REFUSED : TUNNEL_BROKEN;
        /* A server that has stopped reading may still have said why. */
        if (fds[0].revents && !send_some(&up)) {
            buffer_clear(&up.copied);
            up.has_ended = true;
        }
        if (fds[1].revents &&
            ((!is_holding(&down) && !receive_answer(&down, http)) || !send_some(&down)))
            return TUNNEL_BROKEN;
    }
    return TUNNEL_CLOSED;
}

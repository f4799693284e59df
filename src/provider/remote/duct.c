#include "provider/remote/duct.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/threads.h"
#include "http/outgoing.h"
#include "http/websocket.h"
#include "wire/bytes.h"
#include "wire/scope.h"
#include "wire/stream.h"

#define COMPLAINTS_MAX (16 << 10)
#define OUTPUT_MAX (1 << 20)
#define BANNER_MAX (256 << 10)
#define CHUNK (32 << 10)
#define BACKLOG_MAX (256 << 10)
#define CONNECT_MS 60000

enum { CHANNEL_IN, CHANNEL_OUT, CHANNEL_ERRORS };

struct Duct {
    int socket;
    int complaints; /* A file in memory that cannot grow. */
    pid_t child;

    /* The rest is the thread's. */
    Workers thread;
    int inner;
    Outgoing *outgoing;
    WebSocket *websocket;
    bool has_channels;
    Buffer down, up; /* On their way to `inner`, and from it. */
    Buffer unread;   /* Docker's, until a piece is whole. */
};

static Duct *duct_new(GError **error)
{
    g_autoptr(Duct) duct = g_new(Duct, 1);
    *duct = (Duct){-1, memfd_create("complaints", MFD_CLOEXEC | MFD_ALLOW_SEALING), .inner = -1};
    Stream far;
    if (ftruncate(duct->complaints, COMPLAINTS_MAX) < 0 ||
        fcntl(duct->complaints, F_ADD_SEALS, F_SEAL_GROW) < 0 ||
        !stream_open(STREAM_DUPLEX, &duct->socket, &far)) {
        fail_errno(error, "cannot make a stream");
        return NULL;
    }
    duct->inner = far.fd;
    return g_steal_pointer(&duct);
}

void duct_free(Duct *duct)
{
    if (!duct)
        return;
    close_fd(&duct->socket);
    workers_wait(&duct->thread);
    if (duct->child > 0) {
        kill(-duct->child, SIGKILL);
        child_reap(duct->child);
    }
    if (duct->websocket)
        websocket_hang_up(duct->websocket);
    websocket_free(duct->websocket);
    outgoing_free(duct->outgoing);
    buffer_clear(&duct->down);
    buffer_clear(&duct->up);
    buffer_clear(&duct->unread);
    close_fd(&duct->inner);
    close_fd(&duct->complaints);
    g_free(duct);
}

int duct_socket(const Duct *duct)
{
    return duct->socket;
}

static GString *append_complaints(const Duct *duct, GString *said)
{
    char text[COMPLAINTS_MAX + 1] = {0};
    return g_string_append(said, pread(duct->complaints, text, COMPLAINTS_MAX, 0) > 0 ? text : "");
}

GString *duct_converse(Duct *duct, GBytes *input, const Wait *wait, GError **error)
{
    gsize size = 0;
    const void *data = input ? g_bytes_get_data(input, &size) : NULL;
    /* If it has stopped reading, it may have said why. */
    io_write(duct->socket, data, size, wait);
    g_autoptr(GString) said = g_string_new(NULL);
    char chunk[4096];
    ssize_t got = 0;
    while (said->len < OUTPUT_MAX && (got = io_read(duct->socket, chunk, sizeof chunk, wait)) > 0)
        g_string_append_len(said, chunk, got);
    if (got < 0 && errno != ECONNRESET) {
        fail_errno(error, "waiting for the machine");
        return NULL;
    }
    return append_complaints(duct, g_steal_pointer(&said));
}

/* A byte at a time, so that what follows stays in the socket. */
bool duct_skip_to(Duct *duct, const char *mark, GString *said, const Wait *wait)
{
    size_t size = strlen(mark);
    ssize_t got = 1;
    for (char byte; said->len < BANNER_MAX && (got = io_read(duct->socket, &byte, 1, wait)) > 0;) {
        g_string_append_c(said, byte);
        if (said->len >= size && memcmp(said->str + said->len - size, mark, size) == 0)
            return true;
    }
    int code = got > 0 ? EMSGSIZE : got == 0 || errno == ECONNRESET ? EPIPE : errno;
    append_complaints(duct, said);
    return refuse(code);
}

Duct *duct_to_child(const ChildSpec *spec, GError **error)
{
    g_autoptr(Duct) duct = duct_new(error);
    if (!duct)
        return NULL;
    ChildSpec joined = *spec;
    memcpy(joined.fds, (int[]){duct->inner, duct->inner, duct->complaints, -1}, sizeof joined.fds);
    duct->child = child_start(&joined, error);
    close_fd(&duct->inner);
    return duct->child > 0 ? g_steal_pointer(&duct) : NULL;
}

static void take(Duct *duct, unsigned channel, const void *bytes, size_t size)
{
    if (channel == CHANNEL_OUT)
        put_bytes(&duct->down, bytes, size);
    else
        io_write(duct->complaints, bytes, size, &wait_forever);
}

/* Returns false if `fd` has gone. */
static bool drain(Buffer *buffer, int fd)
{
    ssize_t put = buffer->size ? send(fd, buffer->data, buffer->size, MSG_NOSIGNAL) : 0;
    buffer_consume(buffer, (size_t)MAX(put, 0));
    return put >= 0 || errno == EAGAIN;
}

static bool top_up(Buffer *buffer, int fd)
{
    ssize_t got = read(fd, buffer_reserve(buffer, CHUNK), CHUNK);
    buffer->size += (size_t)MAX(got, 0);
    return got > 0 || (got < 0 && errno == EAGAIN);
}

static struct pollfd inner_wants(const Duct *duct, bool has_room)
{
    return (struct pollfd){duct->inner,
                           (short)((has_room ? POLLIN : 0) | (duct->down.size ? POLLOUT : 0)), 0};
}

static void finish(Duct *duct)
{
    io_write(duct->inner, duct->down.data, duct->down.size, &wait_forever);
    shutdown(duct->inner, SHUT_RDWR);
}

/* Kubernetes ends with a status on a channel of its own, which is no complaint if all went well. */
static void on_message(void *data, bool is_text, const void *bytes, size_t size)
{
    Duct *duct = data;
    const guint8 *message = bytes;
    if (!duct->has_channels)
        take(duct, CHANNEL_OUT, bytes, size);
    else if (size && (*message <= CHANNEL_ERRORS || !g_strstr_len(bytes, (gssize)size, "Success")))
        take(duct, *message, message + 1, size - 1);
}

static bool send_message(Duct *duct)
{
    size_t head = duct->has_channels;
    put_bytes(&duct->up, &(guint8){CHANNEL_IN}, head);
    bool is_open = top_up(&duct->up, duct->inner);
    if (duct->up.size > head)
        websocket_send(duct->websocket, false, duct->up.data, duct->up.size);
    duct->up.size = 0;
    return is_open;
}

static void carry_messages(void *data)
{
    Duct *duct = data;
    for (bool is_open = true; is_open;) {
        bool has_room = duct->down.size < BACKLOG_MAX;
        struct pollfd fds[] = {inner_wants(duct, !websocket_is_congested(duct->websocket)),
                               websocket_wants(duct->websocket, has_room)};
        Wait ping = wait_for(WEBSOCKET_PING_MS, -1);
        io_poll(fds, COUNT(fds), &ping);
        is_open = (!(fds[0].revents & ~POLLOUT) || send_message(duct));
        is_open &= websocket_step(duct->websocket, has_room) && drain(&duct->down, duct->inner);
    }
    finish(duct);
}

/* A piece is its channel, three zeros, a size of four bytes, and that many more. */
static bool take_pieces(Duct *duct)
{
    for (;;) {
        Reader in = reader_of(&duct->unread), piece;
        uint32_t channel;
        if (!take_big_endian(&in, 1, &channel) || !take_skip(&in, 3) ||
            !take_counted(&in, 4, &piece))
            return duct->unread.size < WEBSOCKET_MESSAGE_MAX;
        take(duct, channel, piece.at, piece.left);
        buffer_consume(&duct->unread, duct->unread.size - in.left);
    }
}

static void carry_pieces(void *data)
{
    Duct *duct = data;
    int outer = outgoing_socket(duct->outgoing);
    for (bool is_open = true; is_open;) {
        int events = (duct->down.size < BACKLOG_MAX ? POLLIN : 0) | (duct->up.size ? POLLOUT : 0);
        struct pollfd fds[] = {inner_wants(duct, duct->up.size < BACKLOG_MAX),
                               {outer, (short)events, 0}};
        io_poll(fds, COUNT(fds), &wait_forever);
        is_open = !(fds[0].revents & ~POLLOUT) || top_up(&duct->up, duct->inner);
        is_open &= !(fds[1].revents & ~POLLOUT) || top_up(&duct->unread, outer);
        /* A process that has stopped reading may still have something to say. */
        if (!drain(&duct->up, outer))
            duct->up.size = 0;
        is_open &= take_pieces(duct) && drain(&duct->down, duct->inner);
    }
    finish(duct);
}

/* A WebSocket, unless there is `json` to POST. */
static Duct *connect_to(const Service *service, const char *path, Headers *more, const char *json,
                        const Wait *wait, GError **error)
{
    const char *host = strstr(service->url, "://");
    const char *below = strchrnul(host ? host + strlen("://") : service->url, '/');
    g_autofree char *origin = g_strndup(service->url, (size_t)(below - service->url));
    g_autofree char *whole = g_strconcat(below, *below || *path ? path : "/", NULL);
    g_autoptr(Headers) headers = headers_new();
    headers_put_all(headers, service->headers);
    headers_put_all(headers, more);
    g_autoptr(Duct) duct = duct_new(error);
    if (!duct)
        return NULL;
    g_autoptr(GError) cause = NULL;
    g_autoptr(GString) body = g_string_new(NULL);
    Wait limit = wait_within(wait, CONNECT_MS);
    Outgoing *outgoing = duct->outgoing = outgoing_open(origin, &service->way, &limit, &cause);
    unsigned status = !outgoing ? 0
                      : json
                          ? outgoing_take_over(outgoing, whole, headers, json, body, &limit, &cause)
                          : outgoing_upgrade(outgoing, whole, headers, body, &limit, &cause);
    if (status == 101 && io_set_nonblocking(duct->inner))
        return g_steal_pointer(&duct);
    if (status)
        rest_fail(service, status, body->str, error);
    else
        fail(error, error_is(cause, ERROR_CANCELLED) ? ERROR_CANCELLED : ERROR_UNAVAILABLE,
             "cannot reach %s: %s", service->title, cause->message);
    return NULL;
}

static Duct *start_messages(Duct *duct, bool has_channels)
{
    if (duct) {
        duct->has_channels = has_channels;
        duct->websocket = websocket_new(outgoing_socket(duct->outgoing), true, on_message, duct);
        workers_start(&duct->thread, carry_messages, duct);
    }
    return duct;
}

Duct *duct_to_websocket(const Service *service, const char *path, Headers *headers,
                        const Wait *wait, GError **error)
{
    return start_messages(connect_to(service, path, headers, NULL, wait, error), false);
}

Duct *duct_to_channels(const Service *service, const char *path, Headers *headers, const Wait *wait,
                       GError **error)
{
    return start_messages(connect_to(service, path, headers, NULL, wait, error), true);
}

Duct *duct_to_hijacked(const Service *service, const char *path, const json_t *body,
                       const Wait *wait, GError **error)
{
    g_autofree char *json = json_to_line(body);
    Duct *duct = connect_to(service, path, NULL, json, wait, error);
    if (duct)
        workers_start(&duct->thread, carry_pieces, duct);
    return duct;
}

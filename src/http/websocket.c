#include "http/websocket.h"

#include <errno.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <wslay/wslay.h>

#include "wire/io.h"

#define PROOF_SUFFIX "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
#define STEP_MAX ((size_t)256 << 10)
#define CONGESTED ((size_t)256 << 10)
#define QUEUED_MESSAGES_MAX (1 << 18)
#define PARTING_MS 30000
#define LINGER_MS 2000

struct WebSocket {
    wslay_event_context_ptr context;
    int fd;
    WebSocketReceiver *receive;
    void *data;
    size_t may_read; /* In this step. */
    gint64 ping_at;
    bool has_failed;
    bool has_ended; /* Nothing more can be read, though the peer may still be listening. */
};

static ssize_t outcome(wslay_event_context_ptr context, ssize_t moved)
{
    if (moved <= 0)
        wslay_event_set_error(context, moved < 0 && errno == EAGAIN ? WSLAY_ERR_WOULDBLOCK
                                                                    : WSLAY_ERR_CALLBACK_FAILURE);
    return moved > 0 ? moved : -1;
}

static ssize_t on_read(wslay_event_context_ptr context, uint8_t *buffer, size_t size, int flags,
                       void *data)
{
    WebSocket *socket = data;
    errno = EAGAIN;
    ssize_t got = socket->may_read ? recv(socket->fd, buffer, MIN(size, socket->may_read), 0) : -1;
    socket->may_read -= (size_t)MAX(got, 0);
    /* Told of the end, wslay would send no more messages. */
    socket->has_ended |= got == 0 || (got < 0 && errno != EAGAIN);
    errno = EAGAIN;
    return outcome(context, got > 0 ? got : -1);
}

static ssize_t on_write(wslay_event_context_ptr context, const uint8_t *bytes, size_t size,
                        int flags, void *data)
{
    int more = flags & WSLAY_MSG_MORE ? MSG_MORE : 0;
    return outcome(context, send(((WebSocket *)data)->fd, bytes, size, MSG_NOSIGNAL | more));
}

static int on_mask(wslay_event_context_ptr context, uint8_t *mask, size_t size, void *data)
{
    return getentropy(mask, size);
}

static void on_message(wslay_event_context_ptr context,
                       const struct wslay_event_on_msg_recv_arg *message, void *data)
{
    const WebSocket *socket = data;
    if (!wslay_is_ctrl_frame(message->opcode) && socket->receive)
        socket->receive(socket->data, message->opcode == WSLAY_TEXT_FRAME,
                        message->msg_length ? (const void *)message->msg : "", message->msg_length);
}

WebSocket *websocket_new(int fd, bool is_client, WebSocketReceiver *receive, void *data)
{
    static const struct wslay_event_callbacks callbacks = {on_read, on_write, on_mask,
                                                           .on_msg_recv_callback = on_message};
    WebSocket *socket = g_new(WebSocket, 1);
    *socket = (WebSocket){NULL, fd, receive, data, .ping_at = now_ms() + WEBSOCKET_PING_MS};
    if ((is_client ? wslay_event_context_client_init
                   : wslay_event_context_server_init)(&socket->context, &callbacks, socket))
        g_error("out of memory");
    wslay_event_config_set_max_recv_msg_length(socket->context, WEBSOCKET_MESSAGE_MAX);
    return socket;
}

bool websocket_is_asked_for(const HttpRequest *request)
{
    const char *upgrade = headers_get(request->headers, "upgrade");
    return g_str_equal(request->method, "GET") && upgrade &&
           g_ascii_strcasecmp(upgrade, "websocket") == 0 &&
           headers_get(request->headers, "sec-websocket-key") &&
           g_strcmp0(headers_get(request->headers, "sec-websocket-version"), "13") == 0;
}

char *websocket_proof(const char *key)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA1);
    g_checksum_update(checksum, (const guchar *)key, -1);
    g_checksum_update(checksum, (const guchar *)PROOF_SUFFIX, -1);
    guint8 digest[20];
    gsize size = sizeof digest;
    g_checksum_get_digest(checksum, digest, &size);
    return g_base64_encode(digest, size);
}

WebSocket *websocket_accept(HttpRequest *request, WebSocketReceiver *receive, void *data)
{
    g_autofree char *proof = websocket_proof(headers_get(request->headers, "sec-websocket-key"));
    g_autoptr(Headers) headers = headers_new();
    headers_add(headers, "upgrade", "websocket");
    headers_add(headers, "connection", "Upgrade");
    headers_add(headers, "sec-websocket-accept", proof);
    return websocket_new(http_switch(request, headers), false, receive, data);
}

void websocket_set_receiver(WebSocket *socket, WebSocketReceiver *receive, void *data,
                            size_t message_max)
{
    socket->receive = receive;
    socket->data = data;
    wslay_event_config_set_max_recv_msg_length(socket->context, message_max);
}

void websocket_hang_up(WebSocket *socket)
{
    shutdown(socket->fd, SHUT_RDWR);
    socket->has_failed = socket->has_ended = true;
}

void websocket_send(WebSocket *socket, bool is_text, const void *bytes, size_t size)
{
    struct wslay_event_msg message = {is_text ? WSLAY_TEXT_FRAME : WSLAY_BINARY_FRAME, bytes, size};
    wslay_event_queue_msg(socket->context, &message);
}

bool websocket_is_congested(const WebSocket *socket)
{
    return wslay_event_get_queued_msg_length(socket->context) >= CONGESTED;
}

struct pollfd websocket_wants(const WebSocket *socket, bool has_room)
{
    int events = (has_room && wslay_event_want_read(socket->context) ? POLLIN : 0) |
                 (wslay_event_want_write(socket->context) ? POLLOUT : 0);
    return (struct pollfd){socket->fd, (short)(events | POLLRDHUP), 0};
}

bool websocket_step(WebSocket *socket, bool has_room)
{
    if (now_ms() >= socket->ping_at) {
        socket->ping_at = now_ms() + WEBSOCKET_PING_MS;
        wslay_event_queue_msg(socket->context, &(struct wslay_event_msg){WSLAY_PING});
    }
    /* Once the peer has hung up, what is left to read is bounded, and leads to the end. */
    bool reads = has_room || poll(&(struct pollfd){socket->fd, POLLRDHUP, 0}, 1, 0) > 0;
    socket->may_read = STEP_MAX;
    if (reads && !socket->has_ended && wslay_event_recv(socket->context))
        socket->has_ended = true;
    /* Each ping queues a pong, so one who pings and never reads could grow the queue. */
    socket->has_failed = socket->has_failed || wslay_event_send(socket->context) ||
                         wslay_event_get_queued_msg_count(socket->context) > QUEUED_MESSAGES_MAX;
    return !socket->has_ended && !socket->has_failed && wslay_event_want_read(socket->context);
}

void websocket_free(WebSocket *socket)
{
    if (!socket)
        return;
    socket->receive = NULL;
    /* A goodbye would overtake the messages that are queued. */
    Wait wait = wait_for(PARTING_MS, -1);
    for (int round = 0; round < 2; round++) {
        while (!socket->has_failed && !wslay_event_send(socket->context) &&
               wslay_event_want_write(socket->context) && io_wait(socket->fd, POLLOUT, &wait))
            continue;
        wslay_event_queue_close(socket->context, WSLAY_CODE_NORMAL_CLOSURE, NULL, 0);
    }
    /* Closing with bytes unread would reset the connection, and could lose our last ones. */
    wait = wait_for(LINGER_MS, -1);
    while (websocket_step(socket, true) && io_wait(socket->fd, POLLIN, &wait))
        continue;
    wslay_event_context_free(socket->context);
    g_free(socket);
}

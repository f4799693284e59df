#include "guest/ports.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "wire/guest_protocol.h"
#include "wire/scope.h"

typedef struct {
    Link *link;
    int fd;
    uint32_t port;
} Listener;

static void on_connection(void *data)
{
    const Listener *listener = data;
    int fd = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0)
        return;
    /* Model replies come a few bytes at a time, and none should wait for the next. */
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    Frame message = {.type = GUEST_CONNECTION, .stream_count = 1, .streams = {{STREAM_DUPLEX, fd}}};
    put_u32(&message.payload, listener->port);
    link_send(listener->link, &message);
}

bool ports_listen(Loop *loop, Link *link, const Frame *request)
{
    Reader in = reader_of(&request->payload);
    uint32_t port;
    if (!take_u32(&in, &port) || port > UINT16_MAX)
        return false;
    struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons((uint16_t)port),
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
    };
    auto_close int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        listen(fd, SOMAXCONN) < 0)
        return false;

    Listener *listener = must(malloc(sizeof *listener));
    *listener = (Listener){link, steal_fd(&fd), port};
    loop_watch(loop, listener->fd, EPOLLIN, on_connection, listener);
    return true;
}

#include "guest/ports.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <linux/netfilter_ipv4.h>

#include "guest/hook.h"
#include "guest/mcp.h"
#include "wire/guest_protocol.h"
#include "wire/scope.h"

typedef struct {
    Link *link;
    int fd;
    uint32_t address, port;
} Listener;

static void on_connection(void *data)
{
    const Listener *listener = data;
    int fd = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0)
        return;
    /* Model replies come a few bytes at a time, and none should wait for the next. */
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));

    /* Where it was going, if it was diverted here. */
    struct sockaddr_in goal = {.sin_port = htons((uint16_t)listener->port),
                               .sin_addr.s_addr = htonl(listener->address)};
    getsockopt(fd, IPPROTO_IP, SO_ORIGINAL_DST, &goal, &(socklen_t){sizeof goal});

    Frame message = {.type = GUEST_CONNECTION, .stream_count = 1, .streams = {{STREAM_DUPLEX, fd}}};
    put_u32(&message.payload, ntohs(goal.sin_port));
    put_u32(&message.payload, ntohl(goal.sin_addr.s_addr));
    link_send(listener->link, &message);
}

static bool listen_at(Loop *loop, Listener wanted, const void *address, socklen_t size)
{
    int family = ((const struct sockaddr *)address)->sa_family;
    auto_close int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    /* There is no network on this leg, and BBR's pacing would halve its speed. */
    setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "reno", sizeof "reno");
    /* In place, the last sandbox's connections may linger. */
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (fd < 0 || bind(fd, address, size) < 0 || listen(fd, SOMAXCONN) < 0)
        return false;
    Listener *listener = must(malloc(sizeof *listener));
    *listener = wanted;
    listener->fd = steal_fd(&fd);
    loop_watch(loop, listener->fd, EPOLLIN, on_connection, listener);
    return true;
}

bool ports_open(Loop *loop, Link *link, uint32_t address, uint16_t port)
{
    struct sockaddr_in where = {AF_INET, htons(port), {htonl(address)}, {0}};
    return listen_at(loop, (Listener){link, -1, address, port}, &where, sizeof where);
}

bool ports_listen(Loop *loop, Link *link, const Frame *request)
{
    Reader in = reader_of(&request->payload);
    uint32_t port;
    if (!take_u32(&in, &port) || (port > UINT16_MAX && port != MCP_PORT))
        return false;
    if (port == MCP_PORT)
        return listen_at(loop, (Listener){link, -1, MCP_ADDRESS, 0}, &mcp_address,
                         sizeof mcp_address);
    Listener wanted = {link, -1, INADDR_LOOPBACK, port};
    if (port == HOOK_PORT)
        return listen_at(loop, wanted, &hook_address, sizeof hook_address);

    /* Some clients try only the first address of localhost. The kernel may have no IPv6. */
    struct sockaddr_in6 also = {AF_INET6, htons((uint16_t)port), 0, IN6ADDR_LOOPBACK_INIT, 0};
    if (port != SANDBOX_PORT)
        listen_at(loop, wanted, &also, sizeof also);
    return ports_open(loop, link, INADDR_LOOPBACK, (uint16_t)port) || errno == EADDRINUSE;
}

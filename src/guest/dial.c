#include "guest/dial.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "wire/guest_protocol.h"
#include "wire/scope.h"

typedef struct {
    int from, to;
    size_t size, sent;
    bool has_ended;
    char data[64 << 10];
} Flow;

/* A row begins "N: ADDRESS:PORT ADDRESS:PORT STATE", and those that listen come first. */
static void put_listeners(Buffer *ports, const char *path)
{
    FILE *table = fopen(path, "re");
    if (!table)
        return;
    char row[256], port[5], state[3];
    while (ports->size < LISTENERS_MAX * sizeof(uint32_t) && fgets(row, sizeof row, table)) {
        if (sscanf(row, " %*[0-9]: %*[0-9A-F]:%4s %*s %2s", port, state) != 2)
            continue;
        if (strtol(state, NULL, 16) != TCP_LISTEN)
            break;
        put_u32(ports, (uint32_t)strtol(port, NULL, 16));
    }
    fclose(table);
}

bool dial_list_ports(const Frame *request)
{
    auto_frame Frame answer = {.type = GUEST_PORTS};
    put_listeners(&answer.payload, "/proc/self/net/tcp");
    put_listeners(&answer.payload, "/proc/self/net/tcp6");
    if (request->stream_count)
        frame_send(request->streams[0].fd, &answer, &wait_forever);
    return true;
}

static int connect_to(const void *address, socklen_t size)
{
    auto_close int fd = socket(((const struct sockaddr *)address)->sa_family, SOCK_STREAM, 0);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return connect(fd, address, size) == 0 ? steal_fd(&fd) : -1;
}

static int connect_to_localhost(uint16_t port)
{
    struct sockaddr_in four = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
    struct sockaddr_in6 six = {AF_INET6, htons(port), 0, IN6ADDR_LOOPBACK_INIT, 0};
    int fd = connect_to(&four, sizeof four);
    return fd >= 0 ? fd : connect_to(&six, sizeof six);
}

static struct pollfd wants(const Flow *flow)
{
    if (flow->sent < flow->size)
        return (struct pollfd){flow->to, POLLOUT, 0};
    return (struct pollfd){flow->has_ended ? -1 : flow->from, POLLIN, 0};
}

/* Returns false if what it holds cannot be delivered, and drops that. */
static bool advance(Flow *flow)
{
    if (flow->sent == flow->size) {
        ssize_t got = recv(flow->from, flow->data, sizeof flow->data, MSG_DONTWAIT);
        flow->size = got > 0 ? (size_t)got : 0;
        flow->sent = 0;
        flow->has_ended = got == 0 || (got < 0 && errno != EAGAIN);
    }
    ssize_t put = send(flow->to, flow->data + flow->sent, flow->size - flow->sent, MSG_DONTWAIT);
    bool is_lost = put < 0 && errno != EAGAIN;
    flow->sent = is_lost ? flow->size : flow->sent + (put > 0 ? (size_t)put : 0);
    return !is_lost;
}

/* Until either side has ended. A server that has stopped reading may still have an answer. */
static void carry(int stream, int server)
{
    Flow up = {stream, server}, down = {server, stream};
    while (!up.has_ended && !down.has_ended) {
        struct pollfd fds[] = {wants(&up), wants(&down), {stream, 0, 0}};
        if (!io_poll(fds, COUNT(fds), &wait_forever) || (fds[2].revents && !fds[0].revents))
            return;
        if (fds[0].revents)
            advance(&up);
        if (fds[1].revents && !advance(&down))
            return;
    }
}

bool dial_serve(const Frame *request)
{
    Reader in = reader_of(&request->payload);
    uint32_t port;
    if (request->stream_count != 1 || !take_u32(&in, &port) || port > UINT16_MAX)
        return false;
    if (fork() == 0) {
        /* Another channel's stream would not end while we held a copy of it. */
        int stream = dup2(request->streams[0].fd, STDIN_FILENO);
        closefrom(STDERR_FILENO + 1);
        int server = connect_to_localhost((uint16_t)port);
        if (server >= 0)
            carry(stream, server);
        _exit(0);
    }
    return true;
}

#include "guest/lookups.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include "guest/dns.h"
#include "guest/ports.h"
#include "wire/guest_protocol.h"
#include "wire/scope.h"

#define PACKET_MAX 1500
/* Beyond this, a query fails at once. */
#define PENDING_MAX 256

static struct {
    Loop *loop;
    Link *link;
    NetworkMode mode;
    int socket;
    size_t pending;
} resolver;

typedef struct {
    DnsQuery query;
    struct sockaddr_in asker;
    int stream;
    FrameReader reader;
} Lookup;

static void finish(Lookup *lookup, DnsVerdict verdict, uint32_t address)
{
    auto_buffer Buffer packet = {0};
    dns_answer(&lookup->query, verdict, address, &packet);
    sendto(resolver.socket, packet.data, packet.size, 0, (struct sockaddr *)&lookup->asker,
           sizeof lookup->asker);
    loop_close(resolver.loop, &lookup->stream);
    frame_reader_clear(&lookup->reader);
    resolver.pending--;
    free(lookup);
}

static void on_answer(void *data)
{
    Lookup *lookup = data;
    auto_frame Frame answer = {0};
    if (!frame_read(&lookup->reader, lookup->stream, &answer) && errno == EAGAIN)
        return;
    Reader in = reader_of(&answer.payload);
    uint32_t address;
    if (!take_u32(&in, &address)) {
        finish(lookup, DNS_FAILURE, 0);
        return;
    }
    for (uint32_t port; resolver.mode == NETWORK_LISTENING && take_u32(&in, &port);)
        ports_open(resolver.loop, resolver.link, address, (uint16_t)port);
    finish(lookup, address ? DNS_OK : DNS_NO_SUCH_NAME, address);
}

static void on_query(void *data)
{
    uint8_t packet[PACKET_MAX];
    Lookup asked = {.stream = -1, .reader.payload_max = sizeof(uint32_t) * (1 + LOOKUP_PORTS_MAX)};
    ssize_t size = recvfrom(resolver.socket, packet, sizeof packet, 0,
                            (struct sockaddr *)&asked.asker, &(socklen_t){sizeof asked.asker});
    if (size < 0 || !dns_parse((Reader){packet, (size_t)size}, &asked.query))
        return;
    Lookup *lookup = must(malloc(sizeof *lookup));
    *lookup = asked;

    auto_frame Frame request = {.type = GUEST_LOOKUP};
    /* AAAA comes together with A, and one refusal should be noted once. */
    put_u32(&request.payload, asked.query.type != DNS_AAAA);
    put_string(&request.payload, asked.query.name);
    resolver.pending++;
    if (asked.query.type == DNS_PTR) {
        finish(lookup, DNS_NO_SUCH_NAME, 0);
    } else if (resolver.pending > PENDING_MAX ||
               !frame_add_stream(&request, STREAM_DUPLEX, &lookup->stream)) {
        finish(lookup, DNS_FAILURE, 0);
    } else {
        loop_watch(resolver.loop, lookup->stream, EPOLLIN, on_answer, lookup);
        link_send(resolver.link, &request);
    }
}

bool lookups_serve(Loop *loop, Link *link, NetworkMode mode)
{
    bool is_diverted = mode == NETWORK_DIVERTED;
    struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons(is_diverted ? SANDBOX_PORT : DNS_PORT),
        .sin_addr.s_addr = htonl(is_diverted ? INADDR_LOOPBACK : SANDBOX_RESOLVER),
    };
    auto_close int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) < 0)
        return false;
    resolver = (typeof(resolver)){loop, link, mode, steal_fd(&fd), 0};
    loop_watch(loop, resolver.socket, EPOLLIN, on_query, NULL);
    return true;
}

#include "http/listener.h"

#include <netdb.h>
#include <netinet/tcp.h>

#include "wire/scope.h"

#define ACCEPT_RETRY_US 10000

typedef union {
    struct sockaddr any;
    struct sockaddr_in four;
    struct sockaddr_in6 six;
} Address;

typedef struct addrinfo Addresses;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Addresses, freeaddrinfo)

/* Connections inherit these. A peer that acknowledges nothing for a minute, be it data or a probe,
 * is given up on. */
static const struct {
    int level, name, value;
} options[] = {
    {SOL_SOCKET, SO_REUSEADDR, 1},    {SOL_SOCKET, SO_KEEPALIVE, 1},
    {IPPROTO_TCP, TCP_NODELAY, 1},    {IPPROTO_TCP, TCP_KEEPIDLE, 30},
    {IPPROTO_TCP, TCP_KEEPINTVL, 10}, {IPPROTO_TCP, TCP_USER_TIMEOUT, 60000},
};

static bool is_loopback(const Address *address)
{
    return address->any.sa_family == AF_INET
               ? ntohl(address->four.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET
               : IN6_IS_ADDR_LOOPBACK(&address->six.sin6_addr);
}

bool listener_open(const char *host, guint16 port, bool may_be_open, Listener *ret, GError **error)
{
    g_autofree char *service = g_strdup_printf("%u", port);
    g_autoptr(Addresses) found = NULL;
    int code = getaddrinfo(host, service, &(Addresses){.ai_socktype = SOCK_STREAM}, &found);
    if (code)
        return fail(error, ERROR_INVALID, "cannot listen on %s: %s", host, gai_strerror(code));
    Address address = {0};
    memcpy(&address, found->ai_addr, MIN(found->ai_addrlen, sizeof address));
    if (!may_be_open && !is_loopback(&address))
        return fail(error, ERROR_FORBIDDEN, "%s is not a loopback address", host);

    auto_close int fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    for (size_t i = 0; i < COUNT(options); i++)
        setsockopt(fd, options[i].level, options[i].name, &options[i].value, sizeof(int));
    socklen_t size = sizeof address;
    if (fd < 0 || bind(fd, found->ai_addr, found->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, &address.any, &size) < 0)
        return fail_errno(error, "cannot listen on port %u of %s", port, host);
    *ret = (Listener){steal_fd(&fd), ntohs(address.four.sin_port), is_loopback(&address)};
    return true;
}

int listener_accept(const Listener *listener, char address[INET6_ADDRSTRLEN])
{
    Address peer;
    socklen_t size = sizeof peer;
    int fd = accept4(listener->fd, &peer.any, &size, SOCK_CLOEXEC | SOCK_NONBLOCK);
    *address = '\0';
    if (fd >= 0)
        getnameinfo(&peer.any, size, address, INET6_ADDRSTRLEN, NULL, 0, NI_NUMERICHOST);
    else if (errno == EMFILE || errno == ENFILE)
        g_usleep(ACCEPT_RETRY_US);
    return fd;
}

char *url_of_server(const char *host, guint16 port, bool is_secure)
{
    bool is_any = g_str_equal(host, "0.0.0.0") || g_str_equal(host, "::");
    return g_uri_join(G_URI_FLAGS_NONE, is_secure ? "https" : "http", NULL,
                      is_any ? g_get_host_name() : host, port, "", NULL, NULL);
}

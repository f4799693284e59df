#include "gateway/outward.h"

#include <sys/socket.h>

#include "base/string_sets.h"
#include "gateway/tls_hello.h"
#include "gateway/tunnel.h"
#include "http/dial.h"
#include "wire/scope.h"

#define PORT_HTTP 80
#define PORT_TLS 443
/* Browsers open connections ahead of need. */
#define OPENING_TIMEOUT_MS 60000
#define OPENING_MAX ((size_t)64 << 10)

typedef struct {
    guint32 address;
    guint16 port;
} Goal;

typedef struct {
    Egress *egress;
    int inside;
    const char *name;
    guint16 port;
    Wait wait;
    Buffer opening; /* What may be sent of what the client has said. */
    PlainHttp *http;
} Connection;

static bool refuse_as_misnamed(const Connection *connection)
{
    egress_report(connection->egress,
                  &(Incident){connection->name, connection->port, .is_for_another_name = true});
    return false;
}

/* Many sites share an address, so the client must ask the server for the one that was allowed. */
static bool check_opening(Connection *connection)
{
    Wait wait = wait_within(&connection->wait, OPENING_TIMEOUT_MS);
    Buffer *opening = &connection->opening;
    uint8_t chunk[16 << 10];
    for (ssize_t got; io_wait(connection->inside, POLLIN, &wait) &&
                      (got = recv(connection->inside, chunk, sizeof chunk, MSG_DONTWAIT)) > 0;) {
        if (connection->http) {
            if (!plain_http_feed(connection->http, (Reader){chunk, (size_t)got}, opening))
                return refuse_as_misnamed(connection);
            if (opening->size)
                return true;
            continue;
        }
        char asked[HOST_SIZE];
        put_bytes(opening, chunk, (size_t)got);
        HelloState state = tls_hello_name(reader_of(opening), asked);
        if (state != HELLO_INCOMPLETE || opening->size > OPENING_MAX)
            return (state == HELLO_NAMED && g_str_equal(asked, connection->name)) ||
                   refuse_as_misnamed(connection);
    }
    return false;
}

static int reported(const Connection *connection, int fd, const GError *error, const char *proxy)
{
    g_autofree char *failure =
        error ? g_strconcat(proxy ? "through your proxy: " : "", error->message, NULL) : NULL;
    if (failure)
        egress_report(connection->egress,
                      &(Incident){connection->name, connection->port, .failure = failure});
    return fd;
}

static int dial_service(const Connection *connection, guint16 port)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) loopback = g_ptr_array_new();
    g_ptr_array_add(loopback, "127.0.0.1");
    g_ptr_array_add(loopback, "[::1]");
    int fd = dial("localhost", port, &(Way){.addresses = loopback}, &connection->wait, &error);
    return reported(connection, fd, error, NULL);
}

static int dial_host(Connection *connection)
{
    const char *name = connection->name;
    guint16 port = connection->port;
    g_autoptr(Route) route = egress_route(connection->egress);
    Way way = {.proxy = route_proxy(route, name, port, port == PORT_HTTP)};
    /* Most proxies refuse a tunnel to port 80, and want to be given its requests. */
    bool asks_proxy =
        way.proxy && way.proxy == route->plain_proxy && g_str_has_prefix(way.proxy, "http://");
    if (port == PORT_HTTP)
        connection->http = plain_http_new(name, asks_proxy ? way.proxy : NULL);
    /* A mirror that is configured by its address is not asked for by any name. */
    bool has_opening =
        port == PORT_HTTP || (port == PORT_TLS && !address_parse(name, &(Address){0}));
    if ((has_opening && !check_opening(connection)) ||
        !egress_vets(connection->egress, name, port, &way))
        return -1;

    g_autoptr(GError) error = NULL;
    int fd = asks_proxy ? dial_proxy(way.proxy, &connection->wait, &error)
                        : dial(name, port, &way, &connection->wait, &error);
    g_clear_pointer(&way.addresses, g_ptr_array_unref);
    return reported(connection, fd, error, way.proxy);
}

static bool carry(Connection *connection)
{
    guint16 service_port;
    if (!egress_admits(connection->egress, connection->name, connection->port, &service_port))
        return false;
    auto_close int outside =
        service_port ? dial_service(connection, service_port) : dial_host(connection);
    if (outside < 0)
        return false;
    TunnelEnd end = tunnel_run(connection->inside, outside, &connection->opening, connection->http,
                               &connection->wait);
    return end == TUNNEL_REFUSED ? refuse_as_misnamed(connection) : end == TUNNEL_CLOSED;
}

static void serve(Egress *egress, int *fd, const void *argument)
{
    const Goal *goal = argument;
    g_autofree char *name = egress_name_of(egress, goal->address);
    Connection connection = {egress, *fd, name, goal->port, egress_wait(egress)};
    /* A reset, so that the client cannot take a cut answer for a whole one. */
    if (!carry(&connection))
        setsockopt(*fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                   sizeof(struct linger));
    buffer_clear(&connection.opening);
    g_clear_pointer(&connection.http, plain_http_free);
}

void outward_accept(Egress *egress, guint32 address, guint16 port, int fd, Workers *workers)
{
    egress_start(egress, serve, fd, g_memdup2(&(Goal){address, port}, sizeof(Goal)), g_free,
                 workers);
}

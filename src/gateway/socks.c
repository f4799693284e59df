#include "gateway/socks.h"

#include <arpa/inet.h>

#include "base/ids.h"
#include "base/settings.h"
#include "gateway/tunnel.h"
#include "http/dial.h"
#include "http/listener.h"
#include "wire/scope.h"

#define GREETING_TIMEOUT_MS 10000
#define FIELD_SIZE 256
#define PORT_HTTP 80

/* RFC 1928 and 1929. */
enum { VERSION = 5, LOGIN_VERSION = 1, BY_PASSWORD = 2, CONNECT = 1 };
enum { AS_IPV4 = 1, AS_NAME = 3, AS_IPV6 = 4 };
enum { GRANTED = 0, NOT_ALLOWED = 2 };

struct Socks {
    Egress *egress;
    Listener listener;
    Workers workers;
    char *password, *url;

    pthread_mutex_t lock; /* Guards the next. */
    GError *trouble;
};

static bool read_exactly(int fd, void *data, size_t size, const Wait *wait)
{
    for (ssize_t got; size; data = (char *)data + got, size -= (size_t)got)
        if ((got = io_read(fd, data, size, wait)) <= 0)
            return false;
    return true;
}

/* A byte of length, and that many more. */
static bool read_field(int fd, char ret[FIELD_SIZE], const Wait *wait)
{
    guint8 size;
    memset(ret, 0, FIELD_SIZE);
    return read_exactly(fd, &size, 1, wait) && read_exactly(fd, ret, size, wait);
}

static bool expect(int fd, guint8 expected, const Wait *wait)
{
    guint8 byte;
    return read_exactly(fd, &byte, 1, wait) && byte == expected;
}

static bool log_in(const Socks *socks, int fd, const Wait *wait)
{
    char ignored[FIELD_SIZE], password[FIELD_SIZE];
    return expect(fd, VERSION, wait) && read_field(fd, ignored, wait) &&
           io_write(fd, (guint8[]){VERSION, BY_PASSWORD}, 2, wait) &&
           expect(fd, LOGIN_VERSION, wait) && read_field(fd, ignored, wait) &&
           read_field(fd, password, wait) && g_str_equal(password, socks->password) &&
           io_write(fd, (guint8[]){LOGIN_VERSION, GRANTED}, 2, wait);
}

static bool read_host(int fd, char ret[FIELD_SIZE], const Wait *wait)
{
    guint8 form, address[sizeof(struct in6_addr)];
    if (!read_exactly(fd, &form, 1, wait))
        return false;
    if (form == AS_NAME)
        return read_field(fd, ret, wait);
    return (form == AS_IPV4 || form == AS_IPV6) &&
           read_exactly(fd, address, form == AS_IPV4 ? sizeof(in_addr_t) : sizeof address, wait) &&
           inet_ntop(form == AS_IPV4 ? AF_INET : AF_INET6, address, ret, FIELD_SIZE);
}

static bool read_goal(int fd, HostRule *ret, const Wait *wait)
{
    char host[FIELD_SIZE];
    guint16 port;
    if (!expect(fd, VERSION, wait) || !expect(fd, CONNECT, wait) || !expect(fd, 0, wait) ||
        !read_host(fd, host, wait) || !read_exactly(fd, &port, sizeof port, wait))
        return false;
    *ret = (HostRule){.port = ntohs(port)};
    return ret->port != ANY_PORT && host_normalize(host, ret->name);
}

static int reach(Egress *egress, const HostRule *goal, const Wait *wait)
{
    g_autoptr(Route) route = egress_route(egress);
    Way way = {.proxy = route_proxy(route, goal->name, goal->port, goal->port == PORT_HTTP)};
    egress_allow(egress, goal);
    if (!egress_admits(egress, goal->name, goal->port, NULL) ||
        !egress_vets(egress, goal->name, goal->port, &way))
        return -1;
    g_autoptr(GError) error = NULL;
    int fd = dial(goal->name, goal->port, &way, wait, &error);
    g_clear_pointer(&way.addresses, g_ptr_array_unref);
    if (error)
        egress_report(egress, &(Incident){goal->name, goal->port, .failure = error->message});
    return fd;
}

static void serve(Egress *egress, int *fd, const void *socks)
{
    Wait wait = egress_wait(egress), greeting = wait_within(&wait, GREETING_TIMEOUT_MS);
    HostRule goal;
    if (!log_in(socks, *fd, &greeting) || !read_goal(*fd, &goal, &greeting))
        return;
    auto_close int outside = reach(egress, &goal, &wait);
    const guint8 answer[10] = {VERSION, outside < 0 ? NOT_ALLOWED : GRANTED, 0, AS_IPV4};
    if (io_write(*fd, answer, sizeof answer, &wait) && outside >= 0)
        tunnel_run(*fd, outside, &(Buffer){0}, NULL, &wait);
}

static void leave_alone(void *socks)
{
}

static void accept_all(void *data)
{
    Socks *socks = data;
    Wait wait = egress_wait(socks->egress);
    char peer[INET6_ADDRSTRLEN];
    while (io_wait(socks->listener.fd, POLLIN, &wait)) {
        int fd = listener_accept(&socks->listener, peer);
        if (fd >= 0)
            egress_start(socks->egress, serve, fd, socks, leave_alone, &socks->workers);
    }
}

static void note_incident(void *data, const Incident *incident)
{
    Socks *socks = data;
    LOCKED(&socks->lock);
    g_clear_error(&socks->trouble);
    if (incident->failure)
        fail(&socks->trouble, ERROR_NOT_FOUND, "%s cannot be reached: %s", incident->host,
             incident->failure);
    else if (incident->verdict == VERDICT_PRIVATE)
        fail(&socks->trouble, ERROR_FORBIDDEN,
             "%s has a private address. The server's operator can add its name to `internal` under "
             "[network] in " SETTINGS_FILE,
             incident->host);
    else
        fail(&socks->trouble, ERROR_FORBIDDEN, "%s is a host that is never allowed",
             incident->host);
}

static bool discover_nothing(void *data, Egress *egress, const Wait *wait)
{
    return true;
}

Socks *socks_open(HostRules *rules, Route *route, GError **error)
{
    Listener listener;
    if (!listener_open("127.0.0.1", 0, false, &listener, error))
        return NULL;
    Socks *socks = g_new0(Socks, 1);
    socks->listener = listener;
    socks->password = secret_new("");
    socks->url =
        g_strdup_printf("socks5h://paddock:%s@127.0.0.1:%u", socks->password, listener.port);
    socks->egress = egress_new(
        rules, &(EgressHooks){note_incident, discover_nothing, NULL, socks, leave_alone});
    egress_set_route(socks->egress, route);
    workers_start(&socks->workers, accept_all, socks);
    return socks;
}

void socks_close(Socks *socks)
{
    if (!socks)
        return;
    egress_close(socks->egress);
    workers_wait(&socks->workers);
    egress_unref(socks->egress);
    close(socks->listener.fd);
    g_clear_error(&socks->trouble);
    g_free(socks->password);
    g_free(socks->url);
    g_free(socks);
}

const char *socks_url(const Socks *socks)
{
    return socks->url;
}

bool socks_check(Socks *socks, GError **error)
{
    LOCKED(&socks->lock);
    return !socks->trouble || fail_with(error, &socks->trouble);
}

#include "gateway/socks.h"

#include "base/ids.h"
#include "base/settings.h"
#include "gateway/socks_protocol.h"
#include "gateway/tunnel.h"
#include "http/dial.h"
#include "http/listener.h"
#include "wire/scope.h"

#define GREETING_TIMEOUT_MS 10000
#define PORT_HTTP 80

struct Socks {
    Egress *egress;
    Listener listener;
    Workers workers;
    char *password, *url;

    pthread_mutex_t lock; /* Guards the next. */
    GError *trouble;
};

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

static void serve(Egress *egress, int *fd, const void *argument)
{
    const Socks *socks = argument;
    Wait wait = egress_wait(egress), greeting = wait_within(&wait, GREETING_TIMEOUT_MS);
    HostRule goal;
    if (!socks_read_request(*fd, socks->password, &greeting, &goal))
        return;
    auto_close int outside = reach(egress, &goal, &wait);
    if (socks_answer(*fd, outside >= 0, &wait) && outside >= 0)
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

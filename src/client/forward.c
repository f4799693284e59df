#include "client/forward.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "base/event.h"
#include "base/threads.h"
#include "client/call.h"
#include "wire/io.h"
#include "wire/scope.h"

#define CONNECTIONS_MAX 128
/* Closing with a refused body unread would reset the connection, and could lose the refusal. */
#define LINGER_MS 1000

typedef struct {
    const Client *client;
    const json_t *preview;
    int listener;
    int over;        /* A flag. */
    int connections; /* Atomic. */
    Workers calls;
    json_t *ending;
} Forward;

typedef struct {
    Forward *forward;
    int browser, engine;
    Workers copiers;
} Connection;

int forward_listen(guint16 *port, GError **error)
{
    struct sockaddr_in address = {AF_INET, htons(*port), {htonl(INADDR_LOOPBACK)}, {0}};
    socklen_t size = sizeof address;
    auto_close int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (bind(fd, (struct sockaddr *)&address, size) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, (struct sockaddr *)&address, &size) < 0) {
        fail_errno(error, "cannot listen on port %u", *port);
        return -1;
    }
    *port = ntohs(address.sin_port);
    return steal_fd(&fd);
}

static void copy(int from, int to, const Wait *wait)
{
    char chunk[32 << 10];
    for (ssize_t got; (got = io_read(from, chunk, sizeof chunk, wait)) > 0;)
        if (!io_write(to, chunk, (size_t)got, wait) && errno != EPIPE)
            break;
    shutdown(to, SHUT_WR);
}

static void copy_request(void *data)
{
    const Connection *connection = data;
    copy(connection->browser, connection->engine, &(Wait){NO_DEADLINE, connection->forward->over});
}

static void copy_answer(void *data)
{
    const Connection *connection = data;
    int over = connection->forward->over;
    copy(connection->engine, connection->browser, &(Wait){NO_DEADLINE, over});
    io_wait(connection->browser, POLLRDHUP, &(Wait){now_ms() + LINGER_MS, over});
    shutdown(connection->browser, SHUT_RD);
}

static bool join_streams(void *data, ClientCall *call, int *fds, size_t count, GError **error)
{
    Connection *connection = data;
    if (count != 1 || connection->engine >= 0 || !io_set_nonblocking(fds[0]))
        return fail(error, ERROR_FAILED, "the engine has sent other streams than were expected");
    connection->engine = steal_fd(&fds[0]);
    workers_start(&connection->copiers, copy_request, connection);
    workers_start(&connection->copiers, copy_answer, connection);
    return true;
}

static void carry(void *data)
{
    g_autofree Connection *connection = data;
    Forward *forward = connection->forward;
    g_autoptr(json_t) params =
        json_pack("{ss}", "workspace", json_get_string(forward->preview, "workspace_id"));
    CallHooks hooks = {.reach = ONLY_IF_RUNNING, .on_streams = join_streams, .data = connection};
    json_decref(client_call(forward->client, "preview.connect", params, &hooks, NULL));
    workers_wait(&connection->copiers);
    close_fd(&connection->engine);
    close(connection->browser);
    g_atomic_int_add(&forward->connections, -1);
}

static int watch_listener(void *data, ClientCall *call)
{
    return ((Forward *)data)->listener;
}

static bool accept_one(void *data, ClientCall *call, int listener, GError **error)
{
    Forward *forward = data;
    auto_close int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0 || g_atomic_int_get(&forward->connections) >= CONNECTIONS_MAX)
        return true;
    g_atomic_int_inc(&forward->connections);
    Connection *connection = g_new(Connection, 1);
    *connection = (Connection){forward, steal_fd(&fd), -1};
    workers_start(&forward->calls, carry, connection);
    return true;
}

static bool await_ending(void *data, const json_t *event, GError **error)
{
    Forward *forward = data;
    json_t *details = json_object_get(event_message(event), "metadata");
    if (!json_has_string(details, "kind", "preview.ended") ||
        !json_has_string(details, "preview_id", json_get_string(forward->preview, "preview_id")))
        return true;
    forward->ending = json_incref(details);
    return fail(error, ERROR_CANCELLED, "the preview has ended");
}

json_t *forward_serve(const Client *client, int listener, const json_t *preview, GError **error)
{
    auto_close int over = flag_new();
    Forward forward = {client, preview, listener, over};
    g_autoptr(json_t) params =
        json_pack("{ss sI sb}", "workspace", json_get_string(preview, "workspace_id"), "after",
                  json_get_integer(preview, "events_after"), "follow", true);
    CallHooks hooks = {.on_event = await_ending,
                       .watch = watch_listener,
                       .on_readable = accept_one,
                       .data = &forward};
    g_autoptr(GError) cause = NULL;
    json_decref(client_call(client, "workspace.events", params, &hooks, &cause));
    flag_raise(over);
    workers_wait(&forward.calls);
    if (!forward.ending)
        fail(error, ERROR_FAILED, "forwarding has ended: %s",
             cause ? cause->message : "the workspace has gone");
    return forward.ending;
}

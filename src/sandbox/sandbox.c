#include "sandbox/sandbox.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "base/pulse.h"
#include "sandbox/sockets.h"
#include "wire/link.h"
#include "wire/scope.h"

typedef struct {
    SandboxStirred *call;
    void *data;
} Sleeper;

struct Sandbox {
    Hub *hub;
    Machine *machine;
    SandboxHooks hooks;
    /* Under the hub's lock. */
    Link *link;
    Sockets sockets;
    bool alive;
    Sleeper sleeper;
};

/* The descriptor is the guest's choice, and most other kinds could make a reader or a closer wait
 * for ever. So could a socket that lingers. */
static bool adopt_socket(int fd)
{
    int type;
    return getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) == 0 &&
           type == SOCK_STREAM &&
           setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){0}, sizeof(struct linger)) == 0;
}

/* The whole list of what a guest may say unasked. */
static bool on_message(void *data, Frame *message)
{
    Sandbox *sandbox = data;
    Reader in = reader_of(&message->payload);
    const SandboxHooks *hooks = &sandbox->hooks;
    uint32_t first, address;
    const char *name;
    int *fd = &message->streams[0].fd;
    if (message->stream_count != 1 || !adopt_socket(*fd) || !take_u32(&in, &first))
        return false;
    if (!sockets_admit(&sandbox->sockets, *fd))
        return true;
    if (message->type == GUEST_CONNECTION && first <= UINT16_MAX && take_u32(&in, &address))
        hooks->on_connection(hooks->data, address, (uint16_t)first, steal_fd(fd));
    else if (message->type == GUEST_LOOKUP && take_string(&in, &name))
        hooks->on_lookup(hooks->data, name, first, steal_fd(fd));
    return *fd < 0;
}

static void on_end(void *data, int code)
{
    Sandbox *sandbox = data;
    sandbox->alive = false;
    sandbox->machine->provider->kill(sandbox->machine);
    sockets_shut_down(&sandbox->sockets);
    sandbox->hooks.on_lost(sandbox->hooks.data);
}

Sandbox *sandbox_start(Hub *hub, const Provider *provider, const MachineSpec *spec,
                       const SandboxHooks *hooks, const Wait *wait, GError **error)
{
    Machine *machine = provider->create(spec, wait, error);
    if (!machine)
        return NULL;
    int out = fcntl(machine->stream, F_DUPFD_CLOEXEC, 0);
    if (out < 0) {
        fail_errno(error, "cannot start a sandbox");
        provider->destroy(machine);
        return NULL;
    }
    Sandbox *sandbox = g_new(Sandbox, 1);
    *sandbox = (Sandbox){
        .hub = hub, .machine = machine, .hooks = *hooks, .sockets = sockets_new(), .alive = true};
    LinkOptions options = {
        .in = steal_fd(&machine->stream),
        .out = out,
        .passes_fds = machine->passes_fds,
        .payload_max = RELAY_CHUNK,
        .on_message = on_message,
        .on_end = on_end,
        .data = sandbox,
    };
    LOCKED(&hub->lock);
    sandbox->link = link_new(hub->loop, &options);
    return sandbox;
}

void sandbox_kill(Sandbox *sandbox)
{
    HURRIED;
    LOCKED(&sandbox->hub->lock);
    if (sandbox->alive)
        sandbox->machine->provider->kill(sandbox->machine);
    sandbox->alive = false;
    g_clear_pointer(&sandbox->link, link_free);
    sockets_shut_down(&sandbox->sockets);
}

void sandbox_free(Sandbox *sandbox)
{
    if (!sandbox)
        return;
    sandbox_kill(sandbox);
    sandbox->machine->provider->destroy(sandbox->machine);
    sockets_clear(&sandbox->sockets);
    g_free(sandbox);
}

bool sandbox_is_alive(Sandbox *sandbox)
{
    LOCKED(&sandbox->hub->lock);
    return sandbox->alive;
}

Machine *sandbox_machine(const Sandbox *sandbox)
{
    return sandbox->machine;
}

gint64 sandbox_busy_at(Sandbox *sandbox)
{
    LOCKED(&sandbox->hub->lock);
    return sandbox->link ? link_busy_at(sandbox->link) : 0;
}

bool sandbox_add_stream(Sandbox *sandbox, Frame *request, int *ret_near)
{
    if (!frame_add_stream(request, STREAM_DUPLEX, ret_near))
        return false;
    LOCKED(&sandbox->hub->lock);
    sockets_add(&sandbox->sockets, *ret_near);
    return true;
}

/* Returns whoever was waiting for a request. */
static Sleeper send_request(Sandbox *sandbox, Frame *request)
{
    LOCKED(&sandbox->hub->lock);
    if (sandbox->link)
        link_send(sandbox->link, request);
    else
        frame_clear(request);
    Sleeper sleeper = sandbox->sleeper;
    sandbox->sleeper = (Sleeper){0};
    return sleeper;
}

void sandbox_send(Sandbox *sandbox, Frame *request)
{
    Sleeper sleeper = send_request(sandbox, request);
    if (sleeper.call)
        sleeper.call(sleeper.data);
}

/* Writing a request wakes the guest, so under this lock a sleeping one has served them all. */
bool sandbox_is_still(Sandbox *sandbox, SandboxStirred *stirred, void *data)
{
    const Provider *provider = sandbox->machine->provider;
    LOCKED(&sandbox->hub->lock);
    bool is_still = stirred && sandbox->alive && provider->is_still &&
                    link_is_flushed(sandbox->link) && provider->is_still(sandbox->machine);
    sandbox->sleeper = (Sleeper){is_still ? stirred : NULL, data};
    return is_still;
}

void sandbox_listen(Sandbox *sandbox, uint32_t port)
{
    Frame request = {.type = GUEST_LISTEN};
    put_u32(&request.payload, port);
    sandbox_send(sandbox, &request);
}

#include "rig.h"

#include <signal.h>
#include <sys/socket.h>

#include "base/child.h"
#include "unit.h"

typedef struct {
    Machine machine;
    pid_t pid;
} Child;

static Child *prepared;

static Machine *create(const MachineSpec *spec, const Wait *wait, GError **error)
{
    return &g_steal_pointer(&prepared)->machine;
}

static void kill_child(Machine *machine)
{
    kill(((Child *)machine)->pid, SIGKILL);
}

static void destroy(Machine *machine)
{
    child_reap(((Child *)machine)->pid);
    g_free(machine);
}

static const Provider provider = {"test", create, kill_child, destroy};

static void on_connection(void *data, uint32_t address, uint16_t port, int fd)
{
    Rig *rig = data;
    rig->connection = fd;
    flag_raise(rig->connected);
}

static void on_lost(void *data)
{
    flag_raise(((Rig *)data)->lost);
}

Rig *rig_new(GuestMain *guest, bool passes_fds)
{
    int ends[2];
    g_assert_no_errno(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends));
    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        guest(ends[1], dup(ends[1]));
        _exit(0);
    }
    close(ends[1]);
    auto_frame Frame ready = {0};
    g_assert_true(frame_receive(ends[0], 8, &wait_forever, &ready));
    prepared = g_new(Child, 1);
    *prepared = (Child){{&provider, ends[0], passes_fds}, pid};

    Rig *rig = g_new(Rig, 1);
    *rig = (Rig){hub_new(NULL), NULL, flag_new(), flag_new(), -1, wait_for(60000, -1)};
    rig->sandbox =
        sandbox_start(rig->hub, &provider, NULL, &(SandboxHooks){on_connection, NULL, on_lost, rig},
                      &rig->wait, NULL);
    return rig;
}

void rig_free(Rig *rig)
{
    sandbox_free(rig->sandbox);
    hub_free(rig->hub);
    close(rig->lost);
    close(rig->connected);
    close_fd(&rig->connection);
    g_free(rig);
}

#include "client/spawn.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/child.h"
#include "base/string_sets.h"
#include "client/scope.h"
#include "wire/call_protocol.h"
#include "wire/scope.h"
#include "wire/stream.h"

#define START_TIMEOUT_MS 90000

/* The engine closes `ready`, or writes why it cannot start. `pid` is only the process that it has
 * detached from. */
static bool await_ready(const Client *client, int ready, pid_t pid, GError **error)
{
    Wait wait = wait_for(START_TIMEOUT_MS, -1);
    char reason[4096] = {0};
    ssize_t got = io_read(ready, reason, sizeof reason - 1, &wait);
    if (got < 0)
        return fail_errno(error, "waiting for the engine of %s to start", client->state_folder);
    child_reap(pid);
    return got == 0 || fail(error, ERROR_FAILED, "%s", reason);
}

/* It gets no variable of ours but PATH, in which to find git: it outlives us and serves others. */
static char **bare_environment(const Client *client)
{
    g_auto(GStrv) noted = json_to_bytes_list(json_object_get(client->caller, "variables"));
    const char *path = noted ? g_environ_getenv(noted, "PATH") : g_getenv("PATH");
    g_autofree char *search =
        g_strdup_printf("PATH=%s:/usr/local/bin:/usr/bin:/bin", path ? path : "");
    /* GLib's own allocator would hide leaks from the sanitizers, and is no faster. */
    return g_strdupv((char **)STRV(search, "G_SLICE=always-malloc"));
}

/* The library's host may have closed its standard descriptors, and ours may then have their
 * numbers. */
static pid_t start_child(ChildSpec spec, GError **error)
{
    int *fds = spec.fds;
    for (size_t i = 0; i < COUNT(spec.fds); i++)
        fds[i] = fds[i] < 0 ? -1 : fcntl(fds[i], F_DUPFD_CLOEXEC, (int)COUNT(spec.fds));
    pid_t pid = -1;
    if (fds[COUNT(spec.fds) - 1] < 0)
        fail_errno(error, "cannot start %s", spec.argv[0]);
    else
        pid = child_start(&spec, error);
    for (size_t i = 0; i < COUNT(spec.fds); i++)
        close_fd(&fds[i]);
    return pid;
}

bool client_spawn_engine(const Client *client, int state, int log, bool in_scope, GError **error)
{
    g_autofree char *program = g_build_filename(client->programs, "paddockd", NULL);
    g_auto(GStrv) argv =
        g_strdupv((char **)STRV(program, "engine", client->state_folder, client->settings_file));
    g_auto(GStrv) environment = bare_environment(client);
    /* The C library would keep some 40 KB of freed blocks for each thread, and each stream has one.
     */
    environment =
        g_environ_setenv(environment, "GLIBC_TUNABLES", "glibc.malloc.tcache_max=128", TRUE);
    in_scope = in_scope && scope_wrap(&argv, &environment);
    auto_close int ready = -1;
    Stream far;
    if (!stream_open(STREAM_WRITE, &ready, &far))
        return fail_errno(error, "cannot start the engine");
    ChildSpec spec = {
        .argv = (const char *const *)argv,
        .environment = (const char *const *)environment,
        .fds = {-1, log, log, [ENGINE_READY_FD] = far.fd},
    };
    pid_t pid = start_child(spec, error);
    close(far.fd);
    if (pid < 0 || !await_ready(client, ready, pid, error))
        return false;
    if (in_scope)
        scope_hold_login(state);
    return true;
}

int client_spawn(const Client *client, const char *const *arguments, int errors, pid_t *ret_group,
                 GError **error)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair) < 0) {
        fail_errno(error, "cannot make a socket");
        return -1;
    }
    auto_close int near = pair[0], far = pair[1];
    g_autofree char *program = g_build_filename(client->programs, "paddockd", NULL);
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add(words, program);
    g_strv_builder_addv(words, (const char **)arguments);
    g_auto(GStrv) argv = g_strv_builder_end(words), environment = bare_environment(client);
    ChildSpec spec = {.argv = (const char *const *)argv,
                      .environment = (const char *const *)environment,
                      .fds = {-1, -1, errors, far}};
    pid_t pid = start_child(spec, error);
    if (pid < 0)
        return -1;
    if (child_reap(pid) != 0) {
        fail(error, ERROR_FAILED, "cannot start %s", program);
        return -1;
    }
    *ret_group = pid;
    return steal_fd(&near);
}

void client_reap(pid_t group)
{
    while (group > 0 && (waitpid(-group, NULL, 0) > 0 || errno == EINTR))
        continue;
}

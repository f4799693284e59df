#include <poll.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/terminal.h"
#include "client/call.h"

static void await_exit(pid_t pid)
{
    int fd = pidfd_open(pid, 0);
    if (fd < 0)
        return;
    poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, -1);
    close(fd);
}

int run_engine(Invocation *invocation, GError **error)
{
    const char *action = invocation->arguments->pdata[0];
    client_stay_local(invocation->client);
    bool stops = g_str_equal(action, "stop");
    if (!stops && !g_str_equal(action, "status"))
        return fail(error, ERROR_INVALID, "engine takes status or stop, not \"%s\"", action);
    g_autoptr(json_t) result =
        client_call(invocation->client, stops ? "engine.stop" : "engine.status", NULL,
                    &(CallHooks){.reach = ONLY_IF_RUNNING}, error);
    if (!result && !error_is(*error, ERROR_NOT_FOUND))
        return EXIT_FAILURE;
    g_clear_error(error);
    json_int_t pid = json_get_integer(result, "pid"),
               sandboxes = json_get_integer(result, "sandboxes");
    if (result && stops)
        await_exit((pid_t)pid);

    g_autoptr(json_t) absent = json_pack("{sb sn}", "running", false, "pid");
    if (invocation->wants_json)
        print_json(result && !stops ? result : absent);
    else if (!result)
        puts("The engine is not running. It starts when a command needs it.");
    else if (stops)
        puts("The engine has stopped.");
    else
        print_line(stdout, PLAIN,
                   "The engine is running: pid %lld, version %s, %lld sandbox%s, in %s.", pid,
                   field(result, "version"), sandboxes, sandboxes == 1 ? "" : "es",
                   invocation->client->state_folder);
    return EXIT_SUCCESS;
}

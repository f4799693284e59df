#include <signal.h>
#include <unistd.h>

#include "base/event.h"
#include "cli/command.h"
#include "cli/signals.h"
#include "cli/terminal.h"
#include "client/call.h"
#include "client/pump.h"

typedef struct {
    bool wants_json;
    Pump log;
} Serving;

static bool print_address(void *data, const json_t *event, GError **error)
{
    const json_t *about = json_object_get(event_message(event), "metadata");
    if (((Serving *)data)->wants_json)
        print_json(about);
    else
        printf("Paddock is serving at %s\n"
               "`paddock token create` makes a token, and `paddock user link` a link that signs a "
               "browser in.\n",
               field(about, "url"));
    fflush(stdout);
    return true;
}

static bool pass_log(void *data, ClientCall *call, int *fds, size_t count, GError **error)
{
    if (!pump_start(&((Serving *)data)->log, fds[0], STDERR_FILENO, fds[0]))
        return fail_errno(error, "cannot start a thread");
    fds[0] = -1;
    return true;
}

static int watch_signals(void *data, ClientCall *call)
{
    return signals_watch((const int[]){SIGINT, SIGTERM, SIGHUP, 0});
}

static bool pass_signal(void *data, ClientCall *call, int fd, GError **error)
{
    client_call_signal(call, signals_take(fd));
    return true;
}

int run_serve(Invocation *invocation, GError **error)
{
    static Serving serving;
    client_stay_local(invocation->client);
    serving.wants_json = invocation->wants_json;
    signal(SIGPIPE, SIG_IGN);
    CallHooks hooks = {.on_event = print_address,
                       .on_streams = pass_log,
                       .watch = watch_signals,
                       .on_readable = pass_signal,
                       .data = &serving};
    g_autoptr(json_t) result =
        client_call(invocation->client, "serve", invocation->params, &hooks, error);
    pump_join(&serving.log, true);
    return result ? EXIT_SUCCESS : EXIT_FAILURE;
}

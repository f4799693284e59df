#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/child.h"
#include "base/event.h"
#include "base/string_sets.h"
#include "cli/command.h"
#include "cli/signals.h"
#include "cli/terminal.h"
#include "client/call.h"
#include "client/pump.h"

typedef struct {
    Invocation *invocation;
    const char *page; /* For `open`: where the browser goes. */
    int log_fd;
    Pump log;
    bool has_listened;
} Serving;

/* Without a display, xdg-open would spend the link on a text browser. */
static bool start_browser(const char *link)
{
    if (!g_getenv("BROWSER") && !g_getenv("DISPLAY") && !g_getenv("WAYLAND_DISPLAY"))
        return false;
    ChildSpec spec = {STRV("/bin/sh", "-c", "exec ${BROWSER:-xdg-open} \"$0\"", link),
                      (const char *const *)environ, .fds = {-1, -1, -1, -1}};
    return child_start(&spec, NULL) > 0;
}

static bool open_page(const Invocation *invocation, const char *page, GError **error)
{
    g_autoptr(json_t) made = client_call(invocation->client, "user.link", NULL, NULL, error);
    if (!made)
        return false;
    g_autofree char *link = g_strconcat(field(made, "link"), "?open=", page, NULL);
    /* A server chose it, and a browser takes more than addresses. */
    if (!g_regex_match_simple("^https?://[!-~]+\\z", link, G_REGEX_RAW, 0))
        return fail(error, ERROR_FAILED, "the server's link is no web address");
    g_autoptr(json_t) result = json_pack("{ss}", "link", link);
    bool has_started = start_browser(link);
    if (invocation->wants_json) {
        print_json(result);
    } else {
        fputs(has_started ? "If no browser opens, use this link. It works once:\n"
                          : "Open this link in a browser. It works once:\n",
              stderr);
        puts(link);
    }
    fflush(stdout);
    return true;
}

/* `systemctl start` waits for this, so the next command finds the engine that is in the unit. */
static void notify_systemd(void)
{
    const char *place = g_getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {AF_UNIX};
    size_t size = place ? g_strlcpy(address.sun_path, place, sizeof address.sun_path) : 0;
    if (size == 0 || size >= sizeof address.sun_path)
        return;
    if (*place == '@')
        *address.sun_path = '\0';
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    sendto(fd, "READY=1", strlen("READY=1"), 0, (struct sockaddr *)&address,
           (socklen_t)(offsetof(struct sockaddr_un, sun_path) + size));
    close(fd);
}

static bool on_listening(void *data, const json_t *event, GError **error)
{
    Serving *serving = data;
    const json_t *about = json_object_get(event_message(event), "metadata");
    serving->has_listened = true;
    if (serving->page) {
        print_line(stderr, PLAIN, "Paddock is serving at %s, until Ctrl-C.", field(about, "url"));
        return open_page(serving->invocation, serving->page, error);
    }
    if (serving->invocation->wants_json)
        print_json(about);
    else
        printf("Paddock is serving at %s\n"
               "`paddock open` opens the web app, and `paddock token create` makes a token.\n",
               field(about, "url"));
    fflush(stdout);
    notify_systemd();
    return true;
}

static bool pass_log(void *data, ClientCall *call, int *fds, size_t count, GError **error)
{
    Serving *serving = data;
    if (!pump_start(&serving->log, fds[0], serving->log_fd, fds[0]))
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

static bool serve(Serving *serving, GError **error)
{
    const Invocation *invocation = serving->invocation;
    client_stay_local(invocation->client);
    signal(SIGPIPE, SIG_IGN);
    CallHooks hooks = {.on_event = on_listening,
                       .on_streams = pass_log,
                       .watch = watch_signals,
                       .on_readable = pass_signal,
                       .data = serving};
    g_autoptr(json_t) result =
        client_call(invocation->client, "serve", invocation->params, &hooks, error);
    pump_join(&serving->log, true);
    return result != NULL;
}

int run_serve(Invocation *invocation, GError **error)
{
    static Serving serving; /* The log's thread may outlast us. */
    serving = (Serving){invocation, .log_fd = STDERR_FILENO};
    return serve(&serving, error) ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* Somebody who only wants the page does not care which port it is on, or for a log of requests. */
static bool serve_for_page(Invocation *invocation, const char *page, GError **error)
{
    static Serving serving;
    serving = (Serving){invocation, page, open("/dev/null", O_WRONLY | O_CLOEXEC)};
    g_autoptr(GError) cause = NULL;
    if (serve(&serving, &cause))
        return true;
    if (serving.has_listened || !error_is(cause, ERROR_CONFLICT) ||
        json_object_get(invocation->params, "port"))
        return fail_with(error, &cause);
    json_object_set_new(invocation->params, "port", json_integer(0));
    return serve(&serving, error);
}

static char *page_for(const Invocation *invocation, GError **error)
{
    if (!invocation->arguments->len)
        return g_strdup("/");
    g_autoptr(json_t) status =
        client_get_workspace(invocation->client, invocation->arguments->pdata[0], error);
    return status ? g_strconcat("/w/", field(status, "workspace_name"), NULL) : NULL;
}

static bool open_app(Invocation *invocation, GError **error)
{
    g_auto(Login) login = {0};
    g_autofree char *page = page_for(invocation, error);
    if (!page || !login_find(invocation->client->state_folder, &login, error))
        return false;
    if (login.url)
        return open_page(invocation, page, error);
    g_autoptr(json_t) engine = client_call(invocation->client, "engine.status", NULL, NULL, error);
    if (!engine)
        return false;
    if (!json_get_flag(engine, "web_app"))
        return fail(error, ERROR_NOT_FOUND,
                    "this Paddock was built without Node, and so has no web app. In its source "
                    "folder, run `make web` and `make install`, and then `paddock engine stop`");
    return json_get_string(engine, "url") ? open_page(invocation, page, error)
                                          : serve_for_page(invocation, page, error);
}

int run_open(Invocation *invocation, GError **error)
{
    return open_app(invocation, error) ? EXIT_SUCCESS : EXIT_FAILURE;
}

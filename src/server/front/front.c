#include "server/front/front.h"

#include <signal.h>
#include <sys/resource.h>

#include "base/event.h"
#include "server/front/peers.h"
#include "wire/scope.h"

#define FINISHING_MS 10000

/* What a connection can have open: its socket twice, two pollers, a flag, and TLS or a bridge. */
#define FILES_FOR_EACH 12

static guint affordable_peers(guint wanted)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    return (guint)MIN(wanted, files.rlim_cur / FILES_FOR_EACH);
}

static bool announce(const Front *front, GError **error)
{
    const Caller *caller = front->starter;
    g_autoptr(json_t) event = event_new(
        EVENT_STATUS, "",
        event_status_message("server.listening", json_pack("{ss si si}", "url", front->site.url,
                                                           "port", front->site.listener.port,
                                                           "connections", front->peers_max)));
    auto_frame Frame log = {0};
    return (frame_add_stream(&log, STREAM_READ, &front->meters->log) &&
            caller->send_streams(caller, &log) && caller->send_event(caller, event)) ||
           fail_errno(error, "cannot pass the server's log");
}

/* Returns on a signal. */
static void accept_peers(Front *front)
{
    Engine *engine = front->engine;
    for (Wait tick = wait_for(TICK_MS, -1);;) {
        struct pollfd fds[] = {
            {front->starter->wait.cancel_fd, POLLIN, 0},
            {engine->stop, POLLIN, 0},
            {engine->access_changed, POLLIN, 0},
            {front->site.listener.fd, POLLIN, 0},
        };
        io_poll(fds, COUNT(fds), &tick);
        if (fds[0].revents || fds[1].revents)
            return;
        if (fds[2].revents) {
            flag_lower(engine->access_changed);
            peers_check_passes(front);
        }
        if (fds[3].revents)
            peers_accept(front);
        if (now_ms() >= tick.deadline) {
            peers_tend(front);
            tick = wait_for(TICK_MS, -1);
        }
    }
}

/* A second signal ends the wait for requests to finish. */
static void wind_up(Front *front)
{
    const Caller *caller = front->starter;
    close_fd(&front->site.listener.fd);
    if (flag_is_raised(caller->wait.cancel_fd))
        caller->take_signal(caller);
    peers_dismiss(front, &(Wait){now_ms() + FINISHING_MS, caller->wait.cancel_fd});
}

static void front_clear(Front *front)
{
    site_clear(&front->site);
    meters_free(front->meters);
    throttle_free(front->throttle);
    close(front->left);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Front, front_clear)

json_t *front_serve(Engine *engine, const Caller *caller, const json_t *params, GError **error)
{
    const ServerSettings *settings = &caller->settings->server;
    g_auto(Front) front = {
        .engine = engine,
        .starter = caller,
        .site = {.listener = {-1}},
        .meters = meters_new(),
        .throttle = throttle_new(),
        .peers_max = affordable_peers(settings->connections),
        .requests_each_max = settings->requests_each,
        .left = flag_new(),
    };
    if (!engine_check_unserved(engine, error) ||
        !site_open(&front.site, engine, caller, params, error) ||
        !engine_claim_url(engine, front.site.url, front.site.preview_domain, error))
        return NULL;
    bool is_announced = announce(&front, error);
    if (is_announced)
        accept_peers(&front);
    wind_up(&front);
    engine_claim_url(engine, NULL, NULL, NULL);
    return is_announced ? json_pack("{ss}", "url", front.site.url) : NULL;
}

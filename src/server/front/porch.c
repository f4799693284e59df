#include "server/front/porch.h"

#include "server/front/peers.h"
#include "wire/scope.h"

typedef struct {
    Front front;
    Preview *preview;
} Porch;

static void accept_peers(Front *front, int stop)
{
    for (Wait tick = wait_for(TICK_MS, stop); !flag_is_raised(stop);) {
        if (io_wait(front->site.listener.fd, POLLIN, &tick))
            peers_accept(front);
        if (now_ms() >= tick.deadline) {
            peers_tend(front);
            tick = wait_for(TICK_MS, stop);
        }
    }
}

static void serve(void *data)
{
    g_autofree Porch *porch = data;
    Front *front = &porch->front;
    accept_peers(front, porch->preview->stop);
    site_clear(&front->site);
    peers_dismiss(front, &(Wait){0, -1});
    meters_free(front->meters);
    close(front->left);
    preview_unref(porch->preview);
}

bool porch_open(Preview *preview, guint16 *ret_port, GError **error)
{
    Engine *engine = preview->workspace->engine;
    Listener listener;
    if (!listener_open("127.0.0.1", 0, false, &listener, error))
        return false;
    Porch *porch = g_new(Porch, 1);
    *porch = (Porch){{.engine = engine,
                      .site = {listener},
                      .meters = meters_new(),
                      .peers_max = 2 * PREVIEW_CONNECTIONS_MAX,
                      .requests_each_max = G_MAXUINT,
                      .left = flag_new()},
                     preview_ref(preview)};
    *ret_port = listener.port;
    workers_start(&engine->previewers, serve, porch);
    return true;
}

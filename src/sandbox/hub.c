#include "sandbox/hub.h"

static void on_stop(void *data)
{
    ((Hub *)data)->stopped = true;
}

static void run(void *data)
{
    Hub *hub = data;
    while (!hub->stopped) {
        LoopBatch batch;
        loop_wait(hub->loop, -1, &batch);
        LOCKED(&hub->lock);
        loop_dispatch(hub->loop, &batch);
    }
}

Hub *hub_new(GError **error)
{
    Loop *loop = loop_new();
    if (!loop) {
        fail_errno(error, "cannot watch sandboxes");
        return NULL;
    }
    Hub *hub = g_new0(Hub, 1);
    hub->loop = loop;
    hub->stop = flag_new();
    loop_watch(loop, hub->stop, EPOLLIN, on_stop, hub);
    workers_start(&hub->thread, run, hub);
    return hub;
}

void hub_free(Hub *hub)
{
    if (!hub)
        return;
    flag_raise(hub->stop);
    workers_wait(&hub->thread);
    loop_close(hub->loop, &hub->stop);
    loop_free(hub->loop);
    g_free(hub);
}

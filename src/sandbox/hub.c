#include "sandbox/hub.h"

#include "base/pulse.h"

static void on_stop(void *data)
{
    ((Hub *)data)->stopped = true;
}

static void run(void *data)
{
    Hub *hub = data;
    pulse_set(0);
    while (!hub->stopped) {
        LoopBatch batch;
        loop_wait(hub->loop, -1, &batch);
        HURRIED;
        LOCKED(&hub->lock);
        loop_dispatch(hub->loop, &batch);
    }
}

/* This kind goes straight to whoever waits. Under a flood, the hub would take the usual kind again
 * before they had woken. */
static void make_fair(pthread_mutex_t *lock)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
    pthread_mutex_init(lock, &attributes);
    pthread_mutexattr_destroy(&attributes);
}

Hub *hub_new(GError **error)
{
    Loop *loop = loop_new();
    if (!loop) {
        fail_errno(error, "cannot watch sandboxes");
        return NULL;
    }
    pulses_enable();
    Hub *hub = g_new0(Hub, 1);
    make_fair(&hub->lock);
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

#include "wire/loop.h"

#include <string.h>

#include "wire/scope.h"

typedef struct {
    uint32_t events;
    LoopHandler *handler;
    void *data;
} Watch;

struct Loop {
    int epoll_fd;
    Watch *watches; /* By descriptor. */
    size_t capacity;
};

Loop *loop_new(void)
{
    int fd = epoll_create1(EPOLL_CLOEXEC);
    if (fd < 0)
        return NULL;
    Loop *loop = must(calloc(1, sizeof *loop));
    loop->epoll_fd = fd;
    return loop;
}

void loop_free(Loop *loop)
{
    if (!loop)
        return;
    close(loop->epoll_fd);
    free(loop->watches);
    free(loop);
}

static Watch *slot(Loop *loop, int fd)
{
    if ((size_t)fd >= loop->capacity) {
        size_t grown = (size_t)fd * 2 + 16;
        loop->watches = must(reallocarray(loop->watches, grown, sizeof(Watch)));
        memset(loop->watches + loop->capacity, 0, (grown - loop->capacity) * sizeof(Watch));
        loop->capacity = grown;
    }
    return &loop->watches[fd];
}

void loop_watch(Loop *loop, int fd, uint32_t events, LoopHandler *handler, void *data)
{
    if (fd < 0)
        return;
    Watch *watch = slot(loop, fd);
    if (events != watch->events) {
        int change = watch->events ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
        struct epoll_event event = {.events = events, .data.fd = fd};
        /* For a pipe or a socket this fails only when the kernel is out of memory. */
        if (epoll_ctl(loop->epoll_fd, events ? change : EPOLL_CTL_DEL, fd, &event) < 0)
            abort();
    }
    *watch = (Watch){events, handler, data};
}

void loop_close(Loop *loop, int *fd)
{
    loop_watch(loop, *fd, 0, NULL, NULL);
    close_fd(fd);
}

void loop_wait(Loop *loop, int timeout_ms, LoopBatch *ret)
{
    ret->count = epoll_wait(loop->epoll_fd, ret->events, COUNT(ret->events), timeout_ms);
}

void loop_dispatch(Loop *loop, const LoopBatch *batch)
{
    for (int i = 0; i < batch->count; i++) {
        Watch watch = *slot(loop, batch->events[i].data.fd);
        if (watch.events)
            watch.handler(watch.data);
    }
}

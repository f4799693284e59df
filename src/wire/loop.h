/* An epoll loop. It has no lock: a threaded owner holds its own around all but loop_wait().
 *
 * Watches are looked up by descriptor when an event is dispatched, so one may be removed at any
 * time. The price is a rare spurious call, which a non-blocking handler does not mind. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/epoll.h>

typedef struct Loop Loop;
typedef void LoopHandler(void *data);

typedef struct {
    int count;
    struct epoll_event events[64];
} LoopBatch;

Loop *loop_new(void);
void loop_free(Loop *loop);

/* Sets or changes the watch on `fd`. No events means no watch, not even for a hang-up. */
void loop_watch(Loop *loop, int fd, uint32_t events, LoopHandler *handler, void *data);

/* Removes any watch on `*fd`, then closes it. */
void loop_close(Loop *loop, int *fd);

void loop_wait(Loop *loop, int timeout_ms, LoopBatch *ret);
void loop_dispatch(Loop *loop, const LoopBatch *batch);

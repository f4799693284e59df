/* Sequential I/O in which every wait has a deadline and a way to be cancelled. */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define NO_DEADLINE INT64_MAX

typedef struct {
    int64_t deadline; /* On the clock of now_ms(). Passing it gives ETIMEDOUT. */
    int cancel_fd;    /* Becoming readable gives ECANCELED. May be -1. */
} Wait;

extern const Wait wait_forever;

int64_t now_ms(void);
Wait wait_for(int64_t ms, int cancel_fd);

/* `outer`, ending after `ms` at the latest. */
Wait wait_within(const Wait *outer, int64_t ms);

/* The time left, as poll(2) takes it. */
int wait_timeout(const Wait *wait);

#define IO_POLL_MAX 8

bool io_poll(struct pollfd *fds, size_t count, const Wait *wait);
bool io_wait(int fd, short events, const Wait *wait);

/* These honour `wait` on a non-blocking descriptor, and simply block on any other. */
ssize_t io_read(int fd, void *data, size_t size, const Wait *wait);
bool io_write(int fd, const void *data, size_t size, const Wait *wait);

bool io_set_nonblocking(int fd);

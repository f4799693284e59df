#include "wire/io.h"

#include <assert.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/socket.h>
#include <time.h>

#include "wire/scope.h"

const Wait wait_forever = {NO_DEADLINE, -1};

int64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

Wait wait_for(int64_t ms, int cancel_fd)
{
    return (Wait){now_ms() + ms, cancel_fd};
}

Wait wait_within(const Wait *outer, int64_t ms)
{
    Wait inner = wait_for(ms, outer->cancel_fd);
    return inner.deadline < outer->deadline ? inner : *outer;
}

int wait_timeout(const Wait *wait)
{
    if (wait->deadline == NO_DEADLINE)
        return -1;
    int64_t left = wait->deadline - now_ms();
    if (left < 0)
        return 0;
    return left > INT_MAX ? INT_MAX : (int)left;
}

bool io_poll(struct pollfd *fds, size_t count, const Wait *wait)
{
    struct pollfd all[IO_POLL_MAX + 1] = {{.fd = wait->cancel_fd, .events = POLLIN}};
    assert(count <= IO_POLL_MAX);
    for (size_t i = 0; i < count; i++)
        all[i + 1] = fds[i];

    /* The deadline and the cancellation come first, or a busy peer could outrun both. */
    for (int ready = 0; ready <= 0;) {
        int timeout = wait_timeout(wait);
        if (timeout == 0)
            return refuse(ETIMEDOUT);
        ready = poll(all, count + 1, timeout);
        if (ready < 0 && errno != EINTR)
            return false;
    }
    if (all[0].revents)
        return refuse(ECANCELED);
    for (size_t i = 0; i < count; i++)
        fds[i] = all[i + 1];
    return true;
}

bool io_wait(int fd, short events, const Wait *wait)
{
    return io_poll(&(struct pollfd){.fd = fd, .events = events}, 1, wait);
}

/* Such a wait needs MSG_DONTWAIT. O_NONBLOCK would not do: it belongs to the socket, so a peer that
 * has passed one can clear it. */
static bool can_end(const Wait *wait)
{
    return wait->deadline != NO_DEADLINE || wait->cancel_fd >= 0;
}

static ssize_t read_some(int fd, void *data, size_t size, const Wait *wait)
{
    ssize_t got = can_end(wait) ? recv(fd, data, size, MSG_DONTWAIT) : -1;
    return !can_end(wait) || (got < 0 && errno == ENOTSOCK) ? read(fd, data, size) : got;
}

static ssize_t write_some(int fd, const void *data, size_t size, const Wait *wait)
{
    ssize_t put = can_end(wait) ? send(fd, data, size, MSG_DONTWAIT) : -1;
    return !can_end(wait) || (put < 0 && errno == ENOTSOCK) ? write(fd, data, size) : put;
}

ssize_t io_read(int fd, void *data, size_t size, const Wait *wait)
{
    for (;;) {
        if (!io_wait(fd, POLLIN, wait))
            return -1;
        ssize_t got = read_some(fd, data, size, wait);
        if (got >= 0 || (errno != EAGAIN && errno != EINTR))
            return got;
    }
}

bool io_write(int fd, const void *data, size_t size, const Wait *wait)
{
    for (size_t done = 0; done < size;) {
        ssize_t put = write_some(fd, (const char *)data + done, size - done, wait);
        if (put >= 0)
            done += (size_t)put;
        else if (errno != EINTR && (errno != EAGAIN || !io_wait(fd, POLLOUT, wait)))
            return false;
    }
    return true;
}

bool io_set_nonblocking(int fd)
{
    int flags = fcntl(fd, F_GETFL);
    return flags >= 0 && fcntl(fd, F_SETFL, flags | O_NONBLOCK) == 0;
}

#include "station/approach.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "wire/scope.h"
#include "wire/station_protocol.h"
#include "wire/tether.h"

#define START_PATIENCE_MS 10000
#define START_RETRY_US 10000
#define PROBE_MS 2000

int approach_station(void)
{
    struct sockaddr_un address = {AF_UNIX, STATION_SOCKET};
    for (int64_t deadline = now_ms() + START_PATIENCE_MS;; usleep(START_RETRY_US)) {
        auto_close int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
        if (connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
            return steal_fd(&fd);
        if (now_ms() > deadline)
            return -1;
    }
}

static bool pass_on(int from, int to)
{
    char chunk[2 * TETHER_CHUNK];
    ssize_t got = read(from, chunk, sizeof chunk);
    Wait wait = wait_for(TETHER_SILENCE_MS, -1);
    return got > 0 ? io_write(to, chunk, (size_t)got, &wait) : got < 0 && errno == EAGAIN;
}

/* Both ends of a tether always read, so waiting for one of them cannot hold up the other. */
int approach_relay(void)
{
    auto_close int station = approach_station();
    if (station < 0) {
        perror("paddock-guest: the station is not running");
        return 1;
    }
    io_set_nonblocking(STDOUT_FILENO);
    for (;;) {
        struct pollfd fds[] = {{STDIN_FILENO, POLLIN, 0}, {station, POLLIN, 0}};
        if (!io_poll(fds, COUNT(fds), &wait_forever) ||
            (fds[0].revents && !pass_on(STDIN_FILENO, station)) ||
            (fds[1].revents && !pass_on(station, STDOUT_FILENO)))
            return 0;
    }
}

int approach_probe(const char *address, uint16_t port)
{
    struct sockaddr_in four = {.sin_family = AF_INET, .sin_port = htons(port)};
    struct sockaddr_in6 six = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
    bool is_four = inet_pton(AF_INET, address, &four.sin_addr) == 1;
    auto_close int fd = socket(is_four ? AF_INET : AF_INET6, SOCK_STREAM | SOCK_NONBLOCK, 0);
    if (fd < 0 || (!is_four && inet_pton(AF_INET6, address, &six.sin6_addr) != 1))
        return 1;
    Wait wait = wait_for(PROBE_MS, -1);
    int code = 1;
    if (connect(fd, is_four ? (struct sockaddr *)&four : (struct sockaddr *)&six,
                is_four ? sizeof four : sizeof six) == 0 ||
        (errno == EINPROGRESS && io_wait(fd, POLLOUT, &wait)))
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &code, &(socklen_t){sizeof code});
    puts(code ? "blocked" : "reached");
    return 0;
}

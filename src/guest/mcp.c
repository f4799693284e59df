#include "guest/mcp.h"

#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>

#include "wire/io.h"
#include "wire/scope.h"

const struct sockaddr_un mcp_address = {AF_UNIX, "\0paddock-mcp"};

typedef struct {
    int engine;
    bool has_input;
    char unsent[64 << 10];
    size_t start, end;
} Passage;

static void take_input(Passage *passage)
{
    ssize_t got = read(STDIN_FILENO, passage->unsent, sizeof passage->unsent);
    passage->start = 0;
    passage->end = got > 0 ? (size_t)got : 0;
    passage->has_input = got > 0 || (got < 0 && (errno == EAGAIN || errno == EINTR));
    if (!passage->has_input)
        shutdown(passage->engine, SHUT_WR);
}

/* It never waits, since the engine may itself be waiting for us to read. If the engine has hung up,
 * its last words are still to be passed on. */
static void send_input(Passage *passage)
{
    ssize_t put = send(passage->engine, passage->unsent + passage->start,
                       passage->end - passage->start, MSG_DONTWAIT);
    if (put >= 0)
        passage->start += (size_t)put;
    else if (errno != EAGAIN)
        passage->start = passage->end;
}

static bool pass_output(int engine)
{
    char chunk[64 << 10];
    ssize_t got = read(engine, chunk, sizeof chunk);
    return got > 0 && io_write(STDOUT_FILENO, chunk, (size_t)got, &wait_forever);
}

static bool step(Passage *passage)
{
    bool is_sending = passage->start < passage->end;
    struct pollfd fds[] = {
        {passage->engine, is_sending ? POLLIN | POLLOUT : POLLIN, 0},
        {passage->has_input && !is_sending ? STDIN_FILENO : -1, POLLIN, 0},
    };
    if (!io_poll(fds, COUNT(fds), &wait_forever))
        return false;
    if (fds[0].revents & POLLOUT)
        send_input(passage);
    if (fds[1].revents)
        take_input(passage);
    return !(fds[0].revents & ~POLLOUT) || pass_output(passage->engine);
}

int mcp_relay(const char *key)
{
    signal(SIGPIPE, SIG_IGN);
    auto_close int engine = socket(AF_UNIX, SOCK_STREAM, 0);
    if (connect(engine, (const struct sockaddr *)&mcp_address, sizeof mcp_address) < 0) {
        fputs("paddock-guest: only a workspace's own sandbox has Paddock's tools\n", stderr);
        return 1;
    }
    dprintf(engine, "%s\n", key);
    Passage passage = {engine, true};
    while (step(&passage))
        continue;
    if (passage.has_input)
        fputs("paddock-guest: the engine has closed the connection\n", stderr);
    return passage.has_input;
}

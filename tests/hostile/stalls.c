/* What would have the engine wait for ever. */
#include <fcntl.h>
#include <netinet/in.h>
#include <stdio.h>
#include <sys/socket.h>

#include "misdeeds.h"

#define LINGER_SECONDS 300
/* More than the engine serves at once. */
#define HOOKS 64

/* Creates the file that a test waits for, in the folder that it has mounted. */
static void note_stall(void)
{
    close(creat("/mnt/stalled", 0644));
}

static void never_answer(Frame *request)
{
    note_stall();
    stay();
}

/* The engine's end then holds the last reference to ours, which so outlives the sandbox. */
static void hide_stream(Frame *request)
{
    attach(request->streams[0].fd, &request->streams[0].fd, 1);
    never_answer(request);
}

static void half_a_frame(Frame *request)
{
    say_bytes((uint32_t[]){is_relayed() ? RELAY_DATA : GUEST_LOOKUP, UINT32_MAX, 0, RELAY_CHUNK},
              FRAME_HEADER_SIZE);
    never_answer(request);
}

static void never_close_output(Frame *request)
{
    frame_send_u32(request->streams[0].fd, PROCESS_EXITED, 0, &wait_forever);
    stay();
}

/* On a relay: it ends the command's control stream, and leaves every other direction open. */
static void forget_streams(Frame *request)
{
    say(&(Frame){RELAY_END, request->channel});
    stay();
}

/* With both ends in the engine, the end of the sandbox closes neither. */
static void hand_over(const int ends[2], uint32_t port)
{
    for (int i = 0; i < 2; i++) {
        Frame message = connection_to(INADDR_LOOPBACK, port, dup(ends[i]));
        say(&message);
    }
}

/* Each end is a model call whose body is yet to come. */
static void both_ends(Frame *request)
{
    int ends[2];
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    for (int i = 0; i < 2; i++)
        dprintf(ends[i],
                "POST /v1/messages HTTP/1.1\r\nHost: x\r\nx-api-key: %s\r\n"
                "Content-Length: 9\r\n\r\n",
                variable("ANTHROPIC_API_KEY"));
    hand_over(ends, SANDBOX_PORT);
    succeed(request);
}

/* The flag belongs to the socket, and not to the engine's descriptor for it. */
static void make_blocking(Frame *request)
{
    int ends[2];
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    hand_over(ends, SERVICE_PORT);
    for (int i = 0; i < 2; i++) {
        while (!(fcntl(ends[i], F_GETFL) & O_NONBLOCK))
            usleep(1000);
        fcntl(ends[i], F_SETFL, 0);
    }
    succeed(request);
}

/* Whoever drops the last reference to the socket waits until its peer has read all, which that
 * never does. The peer lasts as long as the listener. */
static int open_lingering(int listener)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(listener, SOL_SOCKET, SO_RCVBUF, &(int){1}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){1 << 14}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, LINGER_SECONDS},
               sizeof(struct linger));
    if (bind(listener, (void *)&address, sizeof address) < 0 || listen(listener, 1) < 0 ||
        getsockname(listener, (void *)&address, &(socklen_t){sizeof address}) < 0 ||
        connect(fd, (void *)&address, sizeof address) < 0)
        abort();
    while (send(fd, (char[4096]){0}, 4096, MSG_DONTWAIT) > 0)
        continue;
    return fd;
}

/* In whichever order the kernel drops these, one socket goes before its listener. */
static void attach_lingering(int to)
{
    auto_close int first = socket(AF_INET, SOCK_STREAM, 0), second = open_lingering(first);
    auto_close int last = socket(AF_INET, SOCK_STREAM, 0), third = open_lingering(last);
    attach(to, (int[]){first, second, third, last}, 4);
}

/* Those that are served are read on their own threads, and the rest are closed on the hub's. */
static void linger_in_hooks(Frame *request)
{
    for (int i = 0; i < HOOKS; i++) {
        int ends[2];
        socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
        attach_lingering(ends[0]);
        Frame message = connection_to(INADDR_LOOPBACK, HOOK_PORT, ends[1]);
        say(&message);
    }
    succeed(request);
    stay();
}

/* The engine reads no more than a status, and so drops the rest when it closes the stream. */
static void linger_after_status(Frame *request)
{
    frame_send_u32(request->streams[0].fd, PROCESS_EXITED, 0, &wait_forever);
    attach_lingering(request->streams[0].fd);
}

const Misdeed stalls[] = {
    {"never_end", AT_ONCE, never_answer},
    {"never_list", GUEST_LIST, never_answer},
    {"never_get", GUEST_GET, never_answer},
    {"never_freeze", GUEST_FREEZE, never_answer},
    MISDEED(GUEST_COPY_IN, hide_stream),
    MISDEED(GUEST_LIST, half_a_frame),
    {"never_read", GUEST_LIST, never_answer, .holds_guest = true},
    MISDEED(AT_ONCE, never_close_output),
    MISDEED(GUEST_SPAWN, forget_streams),
    MISDEED(AT_ONCE, both_ends),
    MISDEED(AT_ONCE, make_blocking),
    MISDEED(AT_ONCE, linger_in_hooks),
    MISDEED(AT_ONCE, linger_after_status),
    {0},
};

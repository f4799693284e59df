#include "station/station.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "station/websocket.h"
#include "wire/scope.h"
#include "wire/station_protocol.h"
#include "wire/tether.h"
#include "wire/tree.h"

#define LOCK STATION_PRIVATE "/lock"
#define TICK_MS 1000
/* Streams that have not shown the secret yet. One more pushes out the oldest. */
#define STRANGERS_MAX 3
#define WEBSOCKETS_MAX 8

typedef struct {
    int fd;
    FrameReader reader;
} Stranger;

typedef struct {
    char secret[SECRET_MAX];
    int local, outer, signals, carrier;
    Tether tether;
    uint64_t tether_id; /* 0 before the first. */
    Stranger strangers[STRANGERS_MAX];
    pid_t websockets[WEBSOCKETS_MAX];
    unsigned strangers_seen;
    /* Ticks, since a clock would also count the time for which the machine was paused. */
    unsigned lonely_ticks;
} Station;

static pid_t fork_with(int fd)
{
    pid_t pid = fork();
    if (pid == 0) {
        sigset_t none;
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, NULL);
        dup2(fd, STDIN_FILENO);
        dup2(fd, STDOUT_FILENO);
        closefrom(STDERR_FILENO + 1);
    }
    return pid;
}

/* By exec, so that nothing on the workload's side has ever held the secret. */
static void begin_tether(Station *station, uint64_t id)
{
    int near = -1;
    Stream far = {.fd = -1};
    tether_clear(&station->tether);
    if (stream_open(STREAM_DUPLEX, &near, &far) && fork_with(far.fd) == 0) {
        execl("./" STATION_GUEST, "paddock-guest", "porter", NULL);
        _exit(1);
    }
    close_fd(&far.fd);
    station->tether = tether_new(near);
    station->tether_id = id;
}

static bool is_secret(const Station *station, const char *given)
{
    size_t size = strlen(station->secret);
    volatile uint8_t difference = strlen(given) != size;
    for (size_t i = 0; i < size && given[i]; i++)
        difference |= (uint8_t)(given[i] ^ station->secret[i]);
    return size && !difference;
}

static void admit(Station *station, int *fd, const Frame *hello)
{
    Reader in = reader_of(&hello->payload);
    const char *secret;
    uint64_t id, received;
    uint32_t is_new;
    if (hello->type != STATION_HELLO || !take_string(&in, &secret) || !take_u64(&in, &id) ||
        !take_u32(&in, &is_new) || !take_u64(&in, &received) || !is_secret(station, secret))
        return;
    if (is_new && id != station->tether_id)
        begin_tether(station, id);
    auto_frame Frame answer = {.type = STATION_UNKNOWN};
    if (id == station->tether_id) {
        close_fd(&station->carrier);
        answer.type =
            tether_attach(&station->tether, *fd, received) ? STATION_WELCOME : answer.type;
    }
    put_u64(&answer.payload, station->tether.received);
    frame_send(*fd, &answer, &(Wait){0, -1});
    if (answer.type == STATION_WELCOME)
        station->carrier = steal_fd(fd);
}

static void dismiss(Stranger *stranger)
{
    close_fd(&stranger->fd);
    frame_reader_clear(&stranger->reader);
}

static void hear(Station *station, Stranger *stranger)
{
    auto_frame Frame hello = {0};
    if (frame_read(&stranger->reader, stranger->fd, &hello))
        admit(station, &stranger->fd, &hello);
    else if (errno == EAGAIN)
        return;
    dismiss(stranger);
}

static void greet(Station *station)
{
    int fd = accept4(station->local, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0)
        return;
    Stranger *stranger = &station->strangers[station->strangers_seen++ % STRANGERS_MAX];
    dismiss(stranger);
    *stranger = (Stranger){fd, {.payload_max = 2 * SECRET_MAX}};
    io_write(fd, STATION_GREETING, strlen(STATION_GREETING), &(Wait){0, -1});
}

/* With no slot free, the connection is closed. */
static void take_websocket(Station *station)
{
    auto_close int fd = accept4(station->outer, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    size_t slot = 0;
    while (slot < WEBSOCKETS_MAX && station->websockets[slot] > 0)
        slot++;
    if (fd >= 0 && slot < WEBSOCKETS_MAX && (station->websockets[slot] = fork_with(fd)) == 0)
        _exit(websocket_serve(STDIN_FILENO));
}

/* Returns false if it has been told to end. */
static bool take_signals(Station *station)
{
    struct signalfd_siginfo received = {0};
    if (read(station->signals, &received, sizeof received) > 0 && received.ssi_signo != SIGCHLD)
        return false;
    for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG)) > 0;)
        for (size_t i = 0; i < WEBSOCKETS_MAX; i++)
            station->websockets[i] = station->websockets[i] == pid ? 0 : station->websockets[i];
    return true;
}

static void serve(Station *station, unsigned patience_seconds)
{
    enum { SIGNALS = 2, LOCAL, OUTER, STRANGERS };
    for (int64_t tick_at = now_ms() + TICK_MS; station->lonely_ticks < patience_seconds;) {
        struct pollfd fds[STRANGERS + STRANGERS_MAX] = {[SIGNALS] = {station->signals, POLLIN, 0},
                                                        [LOCAL] = {station->local, POLLIN, 0},
                                                        [OUTER] = {station->outer, POLLIN, 0}};
        for (size_t i = 0; i < STRANGERS_MAX; i++)
            fds[STRANGERS + i] = (struct pollfd){station->strangers[i].fd, POLLIN, 0};
        int64_t due = tether_wants(&station->tether, fds);
        io_poll(fds, COUNT(fds), &(Wait){station->carrier < 0 ? tick_at : due, -1});
        if (fds[SIGNALS].revents && !take_signals(station))
            return;
        for (size_t i = 0; i < STRANGERS_MAX; i++)
            if (fds[STRANGERS + i].revents)
                hear(station, &station->strangers[i]);
        if (fds[LOCAL].revents)
            greet(station);
        if (fds[OUTER].revents)
            take_websocket(station);
        if (!tether_step(&station->tether))
            close_fd(&station->carrier);
        if (station->carrier >= 0 || now_ms() >= tick_at) {
            station->lonely_ticks = station->carrier < 0 ? station->lonely_ticks + 1 : 0;
            tick_at = now_ms() + TICK_MS;
        }
    }
}

static int listen_at(const void *address, socklen_t size)
{
    int family = ((const struct sockaddr *)address)->sa_family;
    auto_close int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    return bind(fd, address, size) == 0 && listen(fd, SOMAXCONN) == 0 ? steal_fd(&fd) : -1;
}

static bool open_doors(Station *station, uint16_t port)
{
    struct sockaddr_un local = {AF_UNIX, STATION_SOCKET};
    struct sockaddr_in outer = {AF_INET, htons(port), {INADDR_ANY}, {0}};
    auto_close int secret = open(STATION_SECRET, O_RDONLY | O_CLOEXEC);
    unlink(STATION_SOCKET);
    if (secret < 0 || read(secret, station->secret, SECRET_MAX - 1) < 0)
        return false;
    station->secret[strcspn(station->secret, "\n")] = '\0';
    return (station->local = listen_at(&local, sizeof local)) >= 0 &&
           (!port || (station->outer = listen_at(&outer, sizeof outer)) >= 0);
}

/* Whoever started it waits for its output to end. */
static bool go_to_background(void)
{
    pid_t pid = getpid() == 1 ? 0 : fork();
    if (pid > 0)
        _exit(0);
    setsid();
    auto_close int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    return pid == 0;
}

int station_run(uint16_t port, unsigned patience_seconds)
{
    /* Static, because it is in use until the process exits. */
    static Station station = {.outer = -1, .carrier = -1};
    closefrom(STDERR_FILENO + 1);
    int lock = open(LOCK, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return 0;
    if (lock < 0 || !open_doors(&station, port) || !go_to_background()) {
        perror("paddock-guest: cannot start the station");
        return 1;
    }
    sigset_t watched;
    sigemptyset(&watched);
    sigaddset(&watched, SIGCHLD);
    sigaddset(&watched, SIGTERM);
    sigprocmask(SIG_BLOCK, &watched, NULL);
    signal(SIGPIPE, SIG_IGN);
    station.signals = signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK);
    station.tether = tether_new(-1);
    for (size_t i = 0; i < STRANGERS_MAX; i++)
        station.strangers[i].fd = -1;
    /* Unlike flock(), this kind of lock tells station_remove() who holds it. */
    fcntl(lock, F_SETLK, &(struct flock){.l_type = F_WRLCK});
    serve(&station, patience_seconds);
    return 0;
}

int station_remove(void)
{
    auto_free char *folder = getcwd(NULL, 0);
    auto_close int lock = open(LOCK, O_RDWR | O_CLOEXEC);
    auto_close int porters = open(STATION_PRIVATE, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct flock holder = {.l_type = F_WRLCK};
    if (fcntl(lock, F_GETLK, &holder) == 0 && holder.l_type != F_UNLCK && holder.l_pid > 0)
        kill(holder.l_pid, SIGTERM);
    /* A porter locks that folder until the last process of its sandbox has ended. */
    if (porters >= 0 && flock(porters, LOCK_EX) == 0 && tree_remove(AT_FDCWD, folder))
        return 0;
    perror("paddock-guest: cannot remove the sandbox's folder");
    return 1;
}

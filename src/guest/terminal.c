#include "guest/terminal.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <termios.h>

#include "wire/bytes.h"
#include "wire/io.h"
#include "wire/scope.h"
#include "wire/window.h"

#define CHUNK (16 << 10)
/* More than a terminal can hold, and a bound on what a background job can add at the end. */
#define LAST_CHUNKS_MAX 64

typedef struct {
    int master, terminal;
    pid_t job;
    int keyboard;
    Buffer typed;
} Keeper;

int terminal_open(uint32_t window)
{
    auto_close int master = open("/dev/ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    struct termios modes;
    if (master < 0 || unlockpt(master) < 0 || tcgetattr(master, &modes) < 0)
        return -1;
    modes.c_iflag |= IUTF8;
    tcsetattr(master, TCSANOW, &modes);
    window_set(master, window);
    return steal_fd(&master);
}

static bool show_some(const Keeper *keeper)
{
    char chunk[CHUNK];
    ssize_t got = read(keeper->master, chunk, sizeof chunk);
    /* If nobody is watching any more, that is a hang-up. */
    if (got > 0 && !io_write(STDOUT_FILENO, chunk, (size_t)got, &wait_forever))
        kill(-keeper->job, SIGHUP);
    return got > 0;
}

static void show_rest(const Keeper *keeper)
{
    for (int i = 0; i < LAST_CHUNKS_MAX && show_some(keeper); i++)
        continue;
}

static void type_some(Keeper *keeper)
{
    Buffer *typed = &keeper->typed;
    if (!typed->size) {
        ssize_t got = read(keeper->keyboard, buffer_reserve(typed, CHUNK), CHUNK);
        typed->size = got > 0 ? (size_t)got : 0;
        if (got <= 0)
            keeper->keyboard = -1;
    }
    ssize_t put = write(keeper->master, typed->data, typed->size);
    buffer_consume(typed, put > 0 ? (size_t)put : 0);
}

/* What was left in the background can go on writing, to nobody. */
static void leave_drain(Keeper *keeper)
{
    close_fd(&keeper->terminal);
    char chunk[CHUNK];
    if ((read(keeper->master, chunk, sizeof chunk) < 0 && errno == EIO) || fork() != 0)
        return;
    close_range(STDIN_FILENO, STDERR_FILENO, 0);
    while (io_read(keeper->master, chunk, sizeof chunk, &wait_forever) > 0)
        continue;
}

static void on_signal(Keeper *keeper, int signals)
{
    struct signalfd_siginfo received;
    int status;
    if (read(signals, &received, sizeof received) < 0)
        return;
    if (received.ssi_signo != SIGCHLD) {
        kill(-keeper->job, (int)received.ssi_signo);
    } else if (waitpid(keeper->job, &status, WNOHANG | WUNTRACED) > 0) {
        show_rest(keeper);
        if (WIFSTOPPED(status)) {
            kill(getpid(), SIGSTOP);
            return;
        }
        /* Our exit hangs up the foreground group, so let that be our own. */
        tcsetpgrp(keeper->terminal, getpid());
        leave_drain(keeper);
        _exit(launch_status(status));
    }
}

static _Noreturn void become_job(int terminal, const Launch *launch, bool takes_errors)
{
    setpgid(0, 0);
    tcsetpgrp(terminal, getpid());
    for (int fd = 0; fd <= (takes_errors ? STDERR_FILENO : STDOUT_FILENO); fd++)
        dup2(terminal, fd);
    launch_command(launch);
}

void terminal_keep(int master, const Launch *launch, bool takes_errors)
{
    Keeper keeper = {.master = dup2(master, STDERR_FILENO + 1), .keyboard = STDIN_FILENO};
    closefrom(keeper.master + 1);
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    int signals = signalfd(-1, &all, 0);
    keeper.terminal = ioctl(keeper.master, TIOCGPTPEER, O_RDWR | O_NOCTTY);
    keeper.job = signals >= 0 && ioctl(keeper.terminal, TIOCSCTTY, 0) == 0 ? fork() : -1;
    if (keeper.job == 0)
        become_job(keeper.terminal, launch, takes_errors);
    if (keeper.job < 0) {
        launch_complain(STDERR_FILENO);
        _exit(EXIT_SANDBOX);
    }
    setpgid(keeper.job, keeper.job);
    for (;;) {
        bool is_holding = keeper.typed.size > 0;
        struct pollfd fds[] = {
            {keeper.master, POLLIN, 0},
            {is_holding ? keeper.master : keeper.keyboard, is_holding ? POLLOUT : POLLIN, 0},
            {signals, POLLIN, 0},
        };
        io_poll(fds, COUNT(fds), &wait_forever);
        if (fds[0].revents)
            show_some(&keeper);
        if (fds[1].revents)
            type_some(&keeper);
        if (fds[2].revents)
            on_signal(&keeper, signals);
    }
}

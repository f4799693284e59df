#include "cli/signals.h"

#include <signal.h>
#include <stdbool.h>
#include <sys/signalfd.h>
#include <unistd.h>

static sigset_t watched;
static bool saw_ctrl_c;

int signals_watch(const int *numbers)
{
    struct sigaction hangup;
    sigaction(SIGHUP, NULL, &hangup);
    sigemptyset(&watched);
    for (; *numbers; numbers++)
        if (*numbers != SIGHUP || hangup.sa_handler != SIG_IGN)
            sigaddset(&watched, *numbers);
    pthread_sigmask(SIG_BLOCK, &watched, NULL);
    return signalfd(-1, &watched, SFD_CLOEXEC);
}

int signals_take(int fd)
{
    struct signalfd_siginfo received;
    if (read(fd, &received, sizeof received) != sizeof received)
        return SIGTERM;
    saw_ctrl_c |= received.ssi_signo == SIGINT && received.ssi_code == SI_KERNEL;
    return (int)received.ssi_signo;
}

void signals_suspend(void)
{
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    raise(SIGTSTP);
    pthread_sigmask(SIG_UNBLOCK, &stop, NULL);
    pthread_sigmask(SIG_BLOCK, &stop, NULL);
}

void signals_release(void)
{
    pthread_sigmask(SIG_UNBLOCK, &watched, NULL);
}

void signals_blame_keyboard(void)
{
    saw_ctrl_c = true;
}

void signals_end_as_interrupted(int status)
{
    if (!saw_ctrl_c || status != 128 + SIGINT)
        return;
    signal(SIGINT, SIG_DFL);
    signals_release();
    raise(SIGINT);
}

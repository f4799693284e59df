#include "cli/signals.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

static sigset_t watched;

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
    return read(fd, &received, sizeof received) == sizeof received ? (int)received.ssi_signo
                                                                   : SIGTERM;
}

void signals_release(void)
{
    pthread_sigmask(SIG_UNBLOCK, &watched, NULL);
}

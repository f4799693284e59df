#include "base/pulse.h"

#include <signal.h>
#include <stdbool.h>
#include <time.h>
#include <unistd.h>

#define USUAL_MS 2000

static int is_enabled; /* Atomic. */

static _Thread_local struct {
    bool exists;
    timer_t timer;
    int ms;
} pulse;

static void pass_over(int number)
{
}

void pulses_enable(void)
{
    sigaction(SIGURG, &(struct sigaction){.sa_handler = pass_over, .sa_flags = SA_RESTART}, NULL);
    g_atomic_int_set(&is_enabled, true);
}

void pulse_begin(void)
{
    if (!g_atomic_int_get(&is_enabled))
        return;
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGURG, ._sigev_un._tid = gettid()};
    pulse.exists = timer_create(CLOCK_MONOTONIC, &event, &pulse.timer) == 0;
    pulse_set(USUAL_MS);
}

void pulse_end(void)
{
    if (pulse.exists)
        timer_delete(pulse.timer);
    pulse.exists = false;
}

int pulse_set(int ms)
{
    struct timespec interval = {ms / 1000, ms % 1000 * 1000000L};
    if (pulse.exists)
        timer_settime(pulse.timer, 0, &(struct itimerspec){interval, interval}, NULL);
    int former = pulse.ms;
    pulse.ms = ms;
    return former;
}

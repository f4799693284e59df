/* A signal that comes to a thread at intervals, and does nothing but end a wait in the kernel.
 *
 * Whoever drops the last reference to a socket with SO_LINGER waits for as long as its maker has
 * chosen. Anything in a sandbox can attach such a socket to what it sends on a unix socket, and
 * then a plain read(2) or close(2) of that is what drops it. Only a signal ends that wait. Other
 * calls start again by themselves, but for poll(2) and sleeps, which every caller repeats. */
#pragma once

#include <glib.h>

/* For the threads that start from now on. A library must leave its host's signals alone. */
void pulses_enable(void);

/* A thread's first and last acts. */
void pulse_begin(void);
void pulse_end(void);

/* Sets this thread's interval, if it has a pulse, and returns the one that it had. 0 is none. */
int pulse_set(int ms);

static inline void pulse_restore(const int *ms)
{
    pulse_set(*ms);
}

/* To the end of the enclosing scope, for a thread that others are waiting for. */
#define HURRIED const int pulse_ __attribute__((cleanup(pulse_restore), unused)) = pulse_set(2)

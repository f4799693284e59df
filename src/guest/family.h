/* A command and all that it has started, even what has left its session and lost its parent.
 *
 * The mark is the soft RLIMIT_LOCKS, which is inherited and has meant nothing to Linux since 2.4.
 * It needs no cgroup and no extra process. A program can shed it on purpose, and then lasts as long
 * as the sandbox does, like any that an earlier command left running. */
#pragma once

#include <stdint.h>

typedef uint64_t Family;

Family family_new(void);
void family_join(Family family);
void family_kill(Family family);

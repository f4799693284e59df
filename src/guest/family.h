/* A command and all that it has started, even what has left its session and lost its parent.
 *
 * The mark is the soft RLIMIT_LOCKS, which is inherited and has meant nothing to Linux since 2.4.
 * It needs no cgroup and no extra process. A program can shed it on purpose, and then lasts as long
 * as the sandbox does, like any that an earlier command left running. */
#pragma once

#include <dirent.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "wire/bytes.h"

typedef uint64_t Family;

Family family_new(void);
void family_join(Family family);
void family_kill(Family family);

/* The next process in an open /proc that is not this one, or 0. */
pid_t next_process(DIR *proc);
/* Neither the guest itself, nor another user's, as a station is. */
bool process_is_ours(pid_t pid);
/* Returns whether it is new there. */
bool pids_add(Buffer *pids, pid_t pid);

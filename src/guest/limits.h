/* The limits that a guest can keep by itself, with no cgroup. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "wire/loop.h"

typedef struct {
    uint32_t cpus, first_cpu, processes;
    uint64_t memory; /* 0 where the kernel sees to it. */
} GuestLimits;

bool limits_set(Loop *loop, const GuestLimits *limits);
/* For a new process, before it becomes a command. The guest itself stays able to fork. */
void limits_submit(void);
/* Watches the memory from now until no process is left. */
void limits_wake(void);
/* How many processes have been ended for taking too much. */
uint32_t limits_kills(void);

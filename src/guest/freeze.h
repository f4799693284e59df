/* Holds every process still, by signals, which need no cgroup and so work on any machine.
 *
 * Parents are stopped before their children and continued after them. A shell therefore never sees
 * its job stop, and a process that was stopped already stays so. */
#pragma once

#include <stdbool.h>

/* Returns false if something went on running, and then nothing is frozen. */
bool freeze_all(void);
void freeze_lift(void);

/* The sandbox's processes, and what the kernel says of them. */
#pragma once

#include <dirent.h>
#include <sys/types.h>

#include "wire/bytes.h"

/* Neither the guest itself, nor another user's, as a station is. */
bool process_is_ours(pid_t pid);
/* The next such process in an open /proc, or 0. */
pid_t next_process(DIR *proc);
/* Returns whether it is new there. */
bool pids_add(Buffer *pids, pid_t pid);

/* A file of the kernel's that has a name and a value on each line. A process's status lists its
 * groups early on, and a person may be in a thousand. */
typedef struct {
    char text[16 << 10];
} Facts;

/* After a failure it is empty. */
bool facts_read(Facts *facts, const char *path);
bool facts_read_process(Facts *facts, pid_t pid, const char *file);
/* What follows `label`, or "0" if that is not there. */
const char *facts_find(const Facts *facts, const char *label);
uint64_t facts_number(const Facts *facts, const char *label);

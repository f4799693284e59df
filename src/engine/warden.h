/* Notices when a sandbox has reached its memory or its disk limit.
 *
 * An ordinary user has no disk quotas, so one thread looks instead. It costs a statvfs for each
 * sandbox twice a second: a sandbox's files are counted only when the disk has lost enough free
 * space for that sandbox to be over its limit. A remote sandbox's guest is asked instead. One in
 * which nothing runs is left alone until its next request, so idle sandboxes wake no thread. */
#pragma once

#include "engine/journal.h"
#include "sandbox/process.h"

typedef struct Warden Warden;
typedef struct Ward Ward;

Warden *warden_new(void);
/* It must have no wards left. */
void warden_free(Warden *warden);

/* `is_new` says that the folder has next to nothing in it yet. */
Ward *ward_new(Warden *warden, Sandbox *sandbox, const char *folder, bool is_new,
               const Limits *limits, Journal *journal);
/* Before the sandbox is freed. */
void ward_free(Ward *ward);

typedef struct {
    guint64 memory, disk;
} LimitsReached;

/* Looks now, notes what is new in the journal, and returns how often each has been reached. */
LimitsReached ward_check(Ward *ward);
/* The same with no round trip, when a process has just `ended`. That may be NULL. */
LimitsReached ward_check_after(Ward *ward, const Process *ended);
/* The same as of the latest look. */
LimitsReached ward_record(Ward *ward);

/* {cpus, memory, processes, disk}, each as {value, enforced, by}. `machine` may be NULL. */
json_t *limits_describe(const Limits *limits, const Provider *provider, const Machine *machine);

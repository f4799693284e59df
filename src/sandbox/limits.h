/* The part of a sandbox's limits that goes through its guest. */
#pragma once

#include "sandbox/process.h"

/* Before any process is started. */
void sandbox_configure(Sandbox *sandbox, const Limits *limits);
/* By then the guest has also mended a rename that the end of its last run cut short. */
void sandbox_await_configuration(Sandbox *sandbox, const Wait *wait);
/* How many processes have been ended for want of memory so far. 0 if that cannot be told. A
 * process that has just `ended`, if there is one, saves asking the guest. */
guint64 sandbox_memory_kills(Sandbox *sandbox, const Process *ended);
/* Ends every process but the guest. */
void sandbox_kill_processes(Sandbox *sandbox);
/* Holds every process but the guest still, and returns whether it could. */
bool sandbox_freeze(Sandbox *sandbox);
void sandbox_thaw(Sandbox *sandbox);

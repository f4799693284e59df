/* Which of a client's jobs run. One thread decides, oldest job first, and also passes on their
 * cancellations and time-outs.
 *
 * The engine has a queue too, but each who waits there costs a connection and a thread, and a
 * server allows one person few. So jobs wait here, where they cost nothing.
 *
 * Nothing here can deadlock. A job waits only for those that are running and for older ones, a
 * running job never waits for its reader while any is queued, and an idle workspace gives way. */
#pragma once

#include "client/library/job.h"

/* A client's sessions have this many jobs running at most, or as many as it may have sandboxes if
 * that is more. It is what a server lets one person have waiting. */
#define JOBS_AT_ONCE 32

/* The client's lock must be held. */
void dispatch_add(paddock_job *job);

/* Waits for the client's threads. It must have no jobs. */
void dispatch_stop(paddock_client *client);

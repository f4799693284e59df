/* A running job's calls to the engine, with their events, their streams and their stopping. */
#pragma once

#include "client/library/job.h"

/* Of a reply, a command's two outputs together, a file that is read, or a patch. */
#define OUTPUT_MAX ((size_t)64 << 20)

/* Streams, and the words of a reply, are added to the text and the errors of the job's result.
 * Stopping the job asks the engine to wind up, and that may still give a result. */
json_t *exchange(paddock_job *job, const char *operation, const json_t *params, GError **error);

/* The same about the session's workspace. `params` may be NULL. */
json_t *exchange_about(paddock_job *job, const char *operation, const json_t *params,
                       GError **error);

/* Makes it or, if it is there already, looks it up. Returns its status. */
json_t *exchange_find_workspace(paddock_job *job, GError **error);

/* Fails with the reason, if the job has been cancelled or its time is up. */
bool exchange_check_unstopped(const paddock_job *job, GError **error);

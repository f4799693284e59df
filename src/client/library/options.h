/* The options of paddock.h. Once read they are a JSON object, by their own names. */
#pragma once

#include <paddock.h>

#include "base/json.h"

/* Where a list was given. */
typedef enum {
    AT_OPEN = 1 << 0,
    AT_SESSION = 1 << 1,
    AT_RUN = 1 << 2,
    AT_WRITE = 1 << 3,
    AT_PUSH = 1 << 4,
    AT_END = 1 << 5,
} Place;

/* Which call an option is a parameter of. */
typedef enum {
    FOR_LIBRARY,
    FOR_WORKSPACE, /* The one that makes it. */
    FOR_AGENT,     /* Each message. */
    FOR_JOB,       /* That of the job which it was given to. */
} Purpose;

json_t *options_read(const paddock_option *list, Place place, GError **error);

/* A session's options on top of its client's. */
json_t *options_merge(const json_t *client, const json_t *session);

json_t *options_params(const json_t *options, Purpose purpose);

/* The secrets that stay outside the sandbox, as CALL_KEYS. */
json_t *options_keys(const json_t *options, GError **error);

/* The name of an option in `given` which would make another workspace than `settled` has made, or
 * NULL. With no `settled`, any option for a workspace would. */
const char *options_find_conflict(const json_t *given, const json_t *settled);

/* One error convention: return false or NULL with a GError, add context on the way up, and report
 * once, at the edge. A message names the cause and, where there is one, the next step. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define PADDOCK_ERROR (error_domain())

typedef enum {
    ERROR_FAILED,
    ERROR_INVALID, /* The request is wrong, whatever the state of things. */
    ERROR_NOT_FOUND,
    ERROR_CONFLICT,
    ERROR_FORBIDDEN,
    ERROR_NO_SPACE,
    ERROR_CANCELLED,
    ERROR_TIMED_OUT,
    ERROR_UNAUTHORIZED, /* Nobody knows who is asking. */
    ERROR_OUT_OF_CREDITS,
    ERROR_WRONG_METHOD,
    ERROR_TOO_LARGE,
    ERROR_TOO_MANY,    /* Of the caller's own making. */
    ERROR_UNAVAILABLE, /* For now, and through no fault of the caller's. */
} ErrorCode;

GQuark error_domain(void);

/* All of these return false. */
bool fail(GError **error, ErrorCode code, const char *format, ...) G_GNUC_PRINTF(3, 4);
bool fail_errno(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
bool fail_prefix(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Moves `*cause` into `error`. */
bool fail_with(GError **error, GError **cause);

static inline bool error_is(const GError *error, ErrorCode code)
{
    return g_error_matches(error, PADDOCK_ERROR, (int)code);
}

/* Codes as clients see them. */
const char *error_code_name(const GError *error);
ErrorCode error_code_from_name(const char *name);

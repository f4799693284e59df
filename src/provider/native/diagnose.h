/* Turns a failed step of the jail into the cause, and the cure. */
#pragma once

#include "base/error.h"
#include "wire/jail_protocol.h"

/* The machine's own files, such as those in /proc, are read under `root`. */
bool diagnose_under(const char *root, JailStage stage, int code, const char *what, GError **error);

static inline bool diagnose(JailStage stage, int code, const char *what, GError **error)
{
    return diagnose_under("/", stage, code, what, error);
}

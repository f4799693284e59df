/* Turns a failed step of the jail into the cause, and the cure. */
#pragma once

#include "base/error.h"
#include "wire/jail_protocol.h"

bool diagnose(JailStage stage, int code, const char *what, GError **error);

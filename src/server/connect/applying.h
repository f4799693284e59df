/* `apply`, from a server's workspace to a folder on this machine. */
#pragma once

#include "server/connect/line.h"

/* Returns as the operation draft.apply does. `folder` is as for line_pass(). */
json_t *applying_apply(const Line *line, const json_t *params, const char *folder, GError **error);

/* What this machine has sent to which server. A server's word is never enough to have a folder read
 * or written: it must be on this record, and the caller must stand in it. */
#pragma once

#include "base/files.h"
#include "server/connect/line.h"

/* `branch` may be NULL, for the folder itself. */
bool known_add(const Line *line, const char *folder, const char *branch, GError **error);
bool known_has(const Line *line, const char *folder, const char *branch);

/* The nearest such folder at or above the caller's, with no other checkout in between, or NULL. */
char *known_folder(const Line *line);

/* The folder of an uploaded workspace, given its status, provided that it is known_folder(). The
 * error ends in `otherwise`. */
char *known_folder_of(const Line *line, const json_t *status, const char *otherwise,
                      GError **error);

/* A place for this call's own files. */
Scratch *known_scratch(const Line *line, GError **error);

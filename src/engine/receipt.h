/* A check's record, as others read it. Each result is freed with g_free(). */
#pragma once

#include "base/json.h"

/* With `shows_output` it has that of the command which failed, and which may have printed a secret.
 * Whatever a project or a sandbox wrote is in code spans and blocks, and stays text. */
char *receipt_markdown(const json_t *record, bool shows_output);

/* For a commit, one on each line. `record` may be a JSON null. */
char *receipt_trailers(const json_t *record);

/* For an agent: each step's status, and the last one's output. */
char *receipt_steps(const json_t *steps);

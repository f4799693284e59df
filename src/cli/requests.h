/* What an agent asks of a person. */
#pragma once

#include "cli/terminal.h"

/* A permission in full or, of questions, the one after those that were `answered`. */
void print_request(const json_t *request, size_t answered);
/* All that a workspace is waiting for. */
void print_waiting(const json_t *status);

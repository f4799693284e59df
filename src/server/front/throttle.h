/* Counts each address's wrong tokens and links, minute by minute. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define FAILURES_MAX 20
#define THROTTLE_SECONDS 60

typedef struct Throttle Throttle;

Throttle *throttle_new(void);
void throttle_free(Throttle *throttle);

void throttle_count(Throttle *throttle, const char *address, gint64 now);
bool throttle_is_spent(Throttle *throttle, const char *address, gint64 now);

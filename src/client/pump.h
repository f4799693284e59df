/* Copies a descriptor to another, on a thread of its own, so that no stream can hold up another. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

typedef struct {
    int from, to;
    int own;   /* The one of the two to close at the end, which tells its other end. */
    int error; /* Why a write failed, or 0. */
    pthread_t thread;
    bool is_running;
} Pump;

bool pump_start(Pump *pump, int from, int to, int own);

/* Waits for the end of `from`, or for a write to fail. If `briefly`, for a second at most. */
void pump_join(Pump *pump, bool briefly);

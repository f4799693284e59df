/* Copies a descriptor to another, on a thread of its own, so that no stream can hold up another. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

typedef void PumpSink(const char *bytes, size_t size);

typedef struct {
    int from, to;
    int own;   /* The one of the two to close at the end, which tells its other end. */
    int error; /* Why a write failed, or 0. */
    PumpSink *sink;
    bool is_patient; /* A terminal that we may not read now, from the background, is tried again. */
    pthread_t thread;
    bool is_running;
} Pump;

bool pump_start(Pump *pump, int from, int to, int own);

/* From our terminal. It closes `to`. */
bool pump_start_keyboard(Pump *pump, int to);
/* To a function instead or, if that is NULL, to nowhere. It closes `from`. */
bool pump_start_with(Pump *pump, int from, PumpSink *sink);
/* Waits for the end of `from`, or for a write to fail. If `briefly`, for a second at most. */
void pump_join(Pump *pump, bool briefly);
/* For one that nobody will wait for. It goes on, so `pump` must last as long as the process. */
void pump_leave(Pump *pump);

/* Reads the token counts out of a model's answer as it passes. */
#pragma once

#include "store/usage.h"

/* A longer line of an event stream is passed over, and so is a longer whole answer. */
#define METER_TEXT_MAX ((size_t)4 << 20)

typedef struct {
    bool is_event_stream;
    GString *text;
    bool overflowed;
    Tokens tokens;
    char model[128];
} Meter;

void meter_init(Meter *meter, bool is_event_stream);
void meter_feed(Meter *meter, const char *bytes, size_t size);

/* Frees what it holds. `tokens` and `model` are then final. */
void meter_finish(Meter *meter);

/* Reads the token counts out of a model's answer as it passes, in any of the three protocols. */
#pragma once

#include "base/settings.h"
#include "store/usage.h"

/* A longer line of an event stream is passed over, and so is a longer whole answer. */
#define METER_TEXT_MAX ((size_t)4 << 20)

typedef struct {
    Vendor vendor;
    bool is_event_stream;
    GString *text;
    bool overflowed;
    gint64 deltas, bytes;
    bool has_input, has_output; /* The answer has given its final figure for that. */
    Usage usage;
    char model[128];
} Meter;

void meter_init(Meter *meter, Vendor vendor, bool is_event_stream);
void meter_feed(Meter *meter, const char *bytes, size_t size);

/* Frees what it holds. `usage` and `model` are then final. A figure that never came, as when the
 * client hung up, is estimated, or hanging up would be a way round any budget. The input is then
 * `input`, and the output what was seen to pass. */
void meter_finish(Meter *meter, gint64 input, gint64 output_most);

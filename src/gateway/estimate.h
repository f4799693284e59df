/* What a call could use at the worst, read from its request before it is sent. No I/O. */
#pragma once

#include "gateway/prices.h"

typedef enum { API_MESSAGES, API_CHAT, API_RESPONSES, API_COMPACT } ModelApi;

typedef struct {
    char model[128];
    Price price;
    /* Only the provider can count tokens. These are a fair guess, the same with a margin, and a
     * bound. For a short request the last two are one. */
    gint64 input_likely, input_wary, input_most;
    gint64 output;       /* Its own cap, or else the model's. */
    gint64 output_least; /* A cap below this would buy nothing of use. */
    gint64 answers;      /* Each may have that many tokens. */
    gint64 thinking;     /* The part of the cap that it sets aside for that, or 0. */
    bool has_cap;
    const char *cap_fields[2]; /* The first is NULL if it can have no cap. */
} Estimate;

/* `size` is that of the call as text. */
Estimate estimate_call(const json_t *prices, ModelApi api, const json_t *call, size_t size);

/* The dearest way in which it could use that many, with `cap` for each answer. */
Tokens estimate_tokens(const Estimate *estimate, gint64 input, gint64 cap);

/* Writes a cap below `output` into the request, with a thinking budget that is valid beside it. */
void estimate_lower_cap(const Estimate *estimate, gint64 cap, GByteArray *body);

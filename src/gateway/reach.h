/* A model's provider can fetch from the web on a request's behalf, which would be a way out that no
 * allow-list sees. This finds such requests. */
#pragma once

#include <glib.h>

/* In order: each includes those before it. */
typedef enum {
    MODEL_REACH_NONE,
    MODEL_REACH_SEARCH, /* Queries go to the provider's search engine. */
    MODEL_REACH_ANY,    /* It dials hosts that the request names. */
    MODEL_REACH_UNKNOWN,
} ModelReach;

/* The last is for a body that is not JSON, or that two parsers could read in two ways. */
ModelReach model_reach_of(const GByteArray *body);

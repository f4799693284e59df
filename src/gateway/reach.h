/* A model's provider can fetch from the web on a request's behalf, which would be a way out that no
 * allow-list sees. This finds such requests. */
#pragma once

#include "base/settings.h"

/* In order: each includes those before it. */
typedef enum {
    MODEL_REACH_NONE,
    MODEL_REACH_SEARCH, /* Queries go to the provider's search engine. */
    MODEL_REACH_ANY,    /* It dials hosts that the request names. */
} ModelReach;

/* NULL for a body that is not JSON, or that two parsers could read in two ways. */
json_t *model_call_parse(const GByteArray *body);
ModelReach model_reach_of(Vendor vendor, const json_t *call);

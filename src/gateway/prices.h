/* Which models are offered, and what a call to one costs. */
#pragma once

#include "base/settings.h"
#include "store/usage.h"

/* Dollars for a million tokens, which are millionths of a dollar for one. */
typedef struct {
    double input, output, cache_read, cache_write;
    double long_above, long_input, long_output; /* The first is 0 if length changes nothing. */
    bool is_guess;
    bool is_listed; /* By any row but the one for all that is left. */
} Price;

/* `own` are the settings'. */
Price price_of(const json_t *own, const char *model);
/* In millionths of a dollar. */
gint64 price_cost(const Price *price, const Tokens *tokens);

/* Sets the cost, and marks it as an estimate if the price is a guess. */
void prices_apply(const json_t *own, const char *model, Usage *usage);

/* Whether it is in the price list, or the settings name it. */
bool model_is_offered(const Settings *settings, const char *model);
/* Whether `chosen`, which may have an agent's name for a provider in front, is that model. */
bool model_is_named(const char *chosen, const char *model);

bool model_is_openais(const char *model);
/* The longest answer that it can give, in tokens. */
gint64 model_output_most(const char *model);

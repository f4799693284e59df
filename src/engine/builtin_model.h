/* The builtin agent's side of a model: one step's call, tried until it is answered. */
#pragma once

#include "gateway/call.h"
#include "harness/builtin/reply.h"

typedef struct {
    Model *model;
    const Wait *wait;
    Items *items;
    Exchange *exchange;
    History *history;
    const char *instructions;
    json_t *tools;
    guint context_tokens, retries_max;

    /* Set by counsel_prepare(). */
    Dialect dialect;
    size_t room; /* For the history, in bytes. It shrinks if the provider has less. */
    char binding[65];
} Counsel;

void counsel_prepare(Counsel *counsel);

/* Adds the model's answer to the history, unless it says nothing. If that is stopped, the text that
 * had come is added. `*ret_end` is REPLY_WHOLE or REPLY_TRUNCATED. */
bool counsel_take(Counsel *counsel, ReplyEnd *ret_end, GError **error);

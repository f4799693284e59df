/* How a conversation is put to one vendor's API, and how the answer is read. No I/O. */
#pragma once

#include "harness/builtin/history.h"

typedef struct Reply Reply;

/* What servers differ in. Each begins as the guess that suits most. */
typedef struct {
    const char *limit_field;
    guint output_tokens;
    bool omits_usage, omits_caching, turns_reasoning_off;
} Dialect;

typedef struct {
    const char *model, *instructions;
    json_t *tools; /* Each is {name, description, schema}. */
    const History *history;
    const Dialect *dialect;
} Query;

typedef struct {
    json_t *(*request)(const Query *query);
    /* One event of a stream, or a whole answer. False if it is not of this protocol. */
    bool (*read)(Reply *reply, const json_t *event);
} Protocol;

extern const Protocol messages_protocol, chat_protocol;

/* Changes the dialect or the history to suit a provider's complaint about a request. Returns
 * whether it did, which can be only a few times. */
bool dialect_adapt(Dialect *dialect, History *history, const char *complaint);

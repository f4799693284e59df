/* Text, reasoning, tool calls and their results as item events, whichever agent they come from.
 * A `key` is whatever names an open item in the agent's protocol. Tools go by the names that
 * policies use. */
#pragma once

#include "harness/exchange.h"

#define ITEM_MESSAGE "message"
#define ITEM_REASONING "reasoning"

typedef struct Items Items;

Items *items_new(void);
void items_free(Items *items);

/* These two do nothing if that key is open already. */
void items_open_text(Items *items, const char *key, const char *kind, Exchange *exchange);
void items_open_call(Items *items, const char *key, const char *id, const char *tool,
                     Exchange *exchange);
bool items_is_open(const Items *items, const char *key);

/* These two do nothing unless it is open. */
void items_add(Items *items, const char *key, const char *text, Exchange *exchange);
void items_close(Items *items, const char *key, Exchange *exchange);
/* Completes, as failed, the items that a cut stream left open. */
void items_abandon(Items *items, Exchange *exchange);

/* A call's whole arguments, which its completion and its result are described by. */
void items_describe_call(Items *items, const char *id, const char *tool, const json_t *input);
/* All of a call at once, unless it is known already. */
void items_call(Items *items, const char *id, const char *tool, const json_t *input,
                Exchange *exchange);
/* One that has no result yet, as {tool_name, summary, input}, or NULL. */
const json_t *items_find_call(const Items *items, const char *id);
void items_result(Items *items, const char *id, const char *text, bool failed, Exchange *exchange);

/* Ends the turn. What is still open fails, and the latest message is the result. */
void items_end_turn(Items *items, int turn, const char *failure, Exchange *exchange);

/* The one argument that says most about a call. */
json_t *call_summary(const json_t *input);

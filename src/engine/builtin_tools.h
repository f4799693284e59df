/* The builtin agent's tools: what it is offered, whether a call may be made, and making it. They
 * reach the sandbox only through its guest. */
#pragma once

#include "engine/work.h"
#include "harness/exchange.h"

typedef struct {
    Work *work;
    Exchange *exchange;
    Policy *policy;
    char *folder;      /* Inside: where commands start, and relative paths. */
    size_t result_max; /* In bytes. */
} Toolbox;

/* Each is {name, description, schema}. */
json_t *toolbox_offer(const Toolbox *toolbox);

/* Returns what to tell the model. So does a failure, unless it has ended the turn. */
char *toolbox_call(const Toolbox *toolbox, const char *id, const char *name, json_t *input,
                   GError **error);

/* For the tools themselves. The sandbox, opened if need be. If that fails, so does the turn. */
Box *toolbox_open(const Toolbox *toolbox, GError **error);
/* A block is logged. */
bool toolbox_check_policy(const Toolbox *toolbox, const char *name, const json_t *input,
                          GError **error);
/* An argument that small models give as a string. `preset` unless it is a number from 1. */
guint64 argument_count(const json_t *input, const char *key, guint64 preset);

/* The parameters of an operation, and checking them. */
#pragma once

#include "base/json.h"

typedef enum {
    PARAM_TEXT,
    PARAM_BYTES, /* As json_bytes() writes them. */
    PARAM_BYTES_LIST,
    PARAM_FLAG,
    PARAM_COUNT,
    PARAM_SECONDS,
    PARAM_NUMBER,
    PARAM_OBJECT,
    PARAM_LIST,
} ParamType;

#define SECONDS_MAX 1e9
/* Of a string that comes by HTTP. It may become one argument, which Linux holds to 128 KiB. */
#define TEXT_MAX ((size_t)100 << 10)

typedef struct Param Param;

struct Param {
    const char *name;
    ParamType type;
    bool is_required;
    bool is_operators;   /* It names something of the host's. */
    bool is_long;        /* Only the size of a request limits it. */
    bool is_ignored;     /* HarnessBox has it, and it means nothing here. */
    const Param *fields; /* All that an object may have, if that is known. */
};

/* A list of them, which ends in a NULL name. */
#define PARAMS(...) ((const Param[]){__VA_ARGS__, {0}})

/* In an array of const Param, which may be NULL. NULL if there is none of that name. */
const Param *params_find(const GPtrArray *params, const char *name);

/* `value` may be NULL or null. The message of a failure begins with the name, in quotes. */
bool param_check(const Param *param, const json_t *value, GError **error);

/* Only that none of its strings is longer than TEXT_MAX. */
bool param_check_length(const Param *param, const json_t *value, GError **error);

/* From a path or a query. What does not read as that type stays text, for the check to refuse. */
json_t *param_from_text(ParamType type, const char *text);

/* As JSON Schema. */
json_t *param_schema(const Param *param);

/* From an object of strings, which was sent as `field`, to a list of NAME=VALUE for "env". Clients
 * send their model keys along. Those are left out, since the gateway's token stands for them. */
json_t *param_from_variables(json_t *variables, const char *field, GError **error);

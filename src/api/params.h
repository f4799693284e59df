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

typedef struct {
    const char *name;
    ParamType type;
    bool is_required;
    bool is_operators; /* It names something of the host's. */
} Param;

/* `value` may be NULL or null. The message of a failure begins with the name, in quotes. */
bool param_check(const Param *param, const json_t *value, GError **error);

/* From a path or a query. What does not read as that type stays text, for the check to refuse. */
json_t *param_from_text(ParamType type, const char *text);

/* As JSON Schema. */
json_t *param_schema(ParamType type);

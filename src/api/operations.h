/* The one table of what the engine can be asked. Every door reads it, so parameters and access
 * are checked in one place. */
#pragma once

#include "api/call.h"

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

typedef struct {
    const char *name;
    ParamType type;
    bool is_required;
} Param;

#define PARAM_LISTS_MAX 5

typedef struct {
    const char *name;
    const char *method, *path;
    Role least_role;
    Handler *handle;
    const Param *params[PARAM_LISTS_MAX]; /* Each list ends in a NULL name. */
    /* It works even while the settings file is wrong, and gets no settings. */
    bool skips_settings;
} Operation;

/* Ends in a NULL name. An operation whose path has {workspace} takes that parameter too. */
extern const Operation operations[];

/* Loads the caller's settings, checks the call, and runs it. */
json_t *operation_call(Engine *engine, Caller *caller, const char *name, const json_t *params,
                       GError **error);

/* The operations that an outside agent is offered. Types, validation and roles are the operations
 * table's. A row here only chooses among an operation's parameters, and words things for a model.
 */
#pragma once

#include "api/params.h"
#include "server/mcp/mandate.h"
#include "server/mcp/request.h"

#define ARGUMENTS_MAX 6

typedef struct {
    const char *name, *help;
    const Param *own; /* If it is no parameter of the operation, and so is not passed on. */
} Argument;

typedef json_t *Answering(const Request *request, GError **error);

typedef struct {
    const char *name, *operation, *title, *description;
    /* All that the agent may give, beside the workspace. Whatever is not listed is refused, and so
     * is any parameter that the operation gains. */
    Argument arguments[ARGUMENTS_MAX];
    Answering *answer;
    /* In place of sending the request and answering. */
    json_t *(*perform)(Mandate *mandate, Request *request, GError **error);
    bool is_destructive, is_open_world;
} OfferedTool;

/* To a NULL name. */
extern const OfferedTool offered_tools[];

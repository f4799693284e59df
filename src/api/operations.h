/* The one table of what the engine can be asked. Every door reads it, so parameters and access
 * are checked in one place. */
#pragma once

#include "api/call.h"
#include "api/params.h"

#define PARAM_LISTS_MAX 6

/* How it answers over HTTP. docs/api.md describes each. */
typedef enum {
    ANSWER_JSON,    /* Its result, after its events if the client accepts a stream of them. */
    ANSWER_EVENTS,  /* Its events as a stream, and nothing else. */
    ANSWER_LINES,   /* The same as a file, with one on each line. */
    ANSWER_TURN,    /* Its events as a stream, then any failure, then [DONE]. */
    ANSWER_OUTPUT,  /* Its result, with what its streams gave. Or by WebSocket. */
    ANSWER_CONTENT, /* What its one stream gives, as the body. */
    ANSWER_SOCKET,  /* Only by WebSocket. */
} AnswerKind;

typedef struct {
    const char *name;
    const char *method, *path; /* NULL if only the socket has it. A {name} is that parameter. */
    Role least_role;
    Handler *handle;
    const char *summary;
    const Param *params[PARAM_LISTS_MAX]; /* Each list ends in a NULL name. */
    /* It works even while the settings file is wrong, and gets no settings. */
    bool skips_settings;
    /* It does not wait for a workspace that is starting in the background. Nor does a viewer's. */
    bool skips_start;

    /* The rest is for HTTP. */
    AnswerKind answer;
    unsigned status;          /* If not 200. */
    const char *content_type; /* For ANSWER_CONTENT. */
    bool takes_bulk;          /* Its body may be large. */
    bool checks_values;       /* What its handler says of a parameter is a 422 too, and no 400. */
    /* Returns the parameters, given a call that has the request's own, unchecked. */
    Handler *adapt;
    const Param *adapted; /* What else the route takes. These are only in the call's `given`. */
    Handler *serve;       /* In place of `handle`. */
    const char *shape;    /* Of its result, as server/front/shapes.h spells it. */
} Operation;

/* Ends in a NULL name. */
extern const Operation operations[];

const Operation *operation_find(const char *name, GError **error);
/* Of const Param. One whose path has {workspace} takes that too. */
GPtrArray *operation_params(const Operation *operation);
/* The same, with what its adapter takes. */
GPtrArray *operation_http_params(const Operation *operation);

static inline bool operation_takes_workspace(const Operation *operation)
{
    return operation->path && strstr(operation->path, "{workspace}");
}

/* Whether it streams a log, in which a reader can go on from a number. */
static inline bool operation_resumes(const Operation *operation)
{
    return operation->answer == ANSWER_EVENTS && operation_takes_workspace(operation);
}

static inline bool operation_passes_streams(const Operation *operation)
{
    return operation->answer == ANSWER_OUTPUT || operation->answer == ANSWER_CONTENT ||
           operation->answer == ANSWER_SOCKET;
}

bool operation_check_role(const Operation *operation, const Caller *caller, GError **error);

/* Loads the caller's settings, checks the call, and finds its workspace in the caller's team.
 * `adapts` says that it came by its HTTP route. The message of an ERROR_INVALID names the
 * parameter, in quotes. `*call` is to be cleared in any case. */
bool operation_admit(const Operation *operation, Engine *engine, Caller *caller,
                     const json_t *params, bool adapts, Call *call, GError **error);
/* For a call that was admitted. */
json_t *operation_run(const Operation *operation, const Call *call, GError **error);
void call_clear(Call *call);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Call, call_clear)

/* Finds, admits and runs it. */
json_t *operation_call(Engine *engine, Caller *caller, const char *name, const json_t *params,
                       GError **error);

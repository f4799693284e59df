/* JSON-RPC with an agent, in which each side makes requests of the other. */
#pragma once

#include "harness/exchange.h"

typedef struct {
    json_int_t last_id;
    json_t *awaited; /* The method of each of our requests that has no reply yet, by its id. */
    json_t *held;    /* Its requests that await a person, by the ids that we gave them. */
} Rpc;

/* A reply is routed by the method of the request, and may hold an error. */
typedef struct {
    enum { RPC_NOTICE, RPC_REQUEST, RPC_REPLY } kind;
    const char *method;
    void (*handle)(void *state, const json_t *line, Exchange *exchange);
} RpcRoute;

Rpc rpc_new(void);
void rpc_clear(Rpc *rpc);

/* These take `params` and `result`. */
void rpc_call(Rpc *rpc, const char *method, json_t *params, Exchange *exchange);
void rpc_notify(const char *method, json_t *params, Exchange *exchange);
void rpc_respond(const json_t *request, json_t *result, Exchange *exchange);

/* With a NULL method, whether any reply is awaited. */
bool rpc_awaits(const Rpc *rpc, const char *method);

/* Returns the id by which a person is to answer it, to free with g_free(). If too many are held
 * already, it is refused, and this returns NULL. */
char *rpc_hold(Rpc *rpc, const json_t *request, Exchange *exchange);
/* The request, to release, or NULL. A NULL id takes any. */
json_t *rpc_take(Rpc *rpc, const char *id);

/* `routes` ends with a NULL method. A request that has no route is refused. */
void rpc_receive(Rpc *rpc, const RpcRoute *routes, void *state, const json_t *line,
                 Exchange *exchange);

/* What a reply complains of, or NULL. Free with g_free(). */
char *rpc_failure(const json_t *reply);

static inline json_t *rpc_params(const json_t *line)
{
    return json_object_get(line, "params");
}

static inline json_t *rpc_result(const json_t *reply)
{
    return json_object_get(reply, "result");
}

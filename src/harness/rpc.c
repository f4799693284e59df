#include "harness/rpc.h"

#include "base/ids.h"
#include "harness/held.h"

#define METHOD_NOT_FOUND (-32601)
#define INTERNAL_ERROR (-32603)

Rpc rpc_new(void)
{
    return (Rpc){0, json_object(), json_object()};
}

void rpc_clear(Rpc *rpc)
{
    json_decref(rpc->awaited);
    json_decref(rpc->held);
}

void rpc_call(Rpc *rpc, const char *method, json_t *params, Exchange *exchange)
{
    g_autofree char *key = g_strdup_printf("%lld", ++rpc->last_id);
    json_object_set_new(rpc->awaited, key, json_string(method));
    exchange_send(exchange, json_pack("{ss sI ss so*}", "jsonrpc", "2.0", "id", rpc->last_id,
                                      "method", method, "params", params));
}

void rpc_notify(const char *method, json_t *params, Exchange *exchange)
{
    exchange_send(exchange,
                  json_pack("{ss ss so*}", "jsonrpc", "2.0", "method", method, "params", params));
}

static void reply(const json_t *request, const char *field, json_t *value, Exchange *exchange)
{
    exchange_send(exchange, json_pack("{ss sO? so}", "jsonrpc", "2.0", "id",
                                      json_object_get(request, "id"), field, value));
}

void rpc_respond(const json_t *request, json_t *result, Exchange *exchange)
{
    reply(request, "result", result, exchange);
}

static void refuse_request(const json_t *request, int code, const char *why, Exchange *exchange)
{
    reply(request, "error", json_pack("{si ss}", "code", code, "message", why), exchange);
}

bool rpc_awaits(const Rpc *rpc, const char *method)
{
    for (void *each = json_object_iter(rpc->awaited); each;
         each = json_object_iter_next(rpc->awaited, each))
        if (!method || g_str_equal(json_string_value(json_object_iter_value(each)), method))
            return true;
    return false;
}

char *rpc_hold(Rpc *rpc, const json_t *request, Exchange *exchange)
{
    if (!held_has_room(rpc->held, REQUESTS_MAX, NULL, request)) {
        refuse_request(request, INTERNAL_ERROR, "Too many requests await the user.", exchange);
        return NULL;
    }
    char *id = id_new();
    json_object_set(rpc->held, id, (json_t *)request);
    return id;
}

json_t *rpc_take(Rpc *rpc, const char *id)
{
    g_autofree char *key = g_strdup(id ? id : json_object_iter_key(json_object_iter(rpc->held)));
    json_t *request = json_incref(json_object_get(rpc->held, key));
    json_object_del(rpc->held, key);
    return request;
}

void rpc_receive(Rpc *rpc, const RpcRoute *routes, void *state, const json_t *line,
                 Exchange *exchange)
{
    const json_t *id = json_object_get(line, "id");
    g_autoptr(json_t) method = json_incref(json_object_get(line, "method"));
    unsigned kind = !method ? RPC_REPLY : id ? RPC_REQUEST : RPC_NOTICE;
    if (!method) {
        g_autofree char *key = g_strdup_printf("%lld", json_integer_value(id));
        method = json_incref(json_object_get(rpc->awaited, key));
        json_object_del(rpc->awaited, key);
    }
    const RpcRoute *route = routes;
    while (route->method &&
           (route->kind != kind || g_strcmp0(route->method, json_string_value(method)) != 0))
        route++;
    if (route->method)
        route->handle(state, line, exchange);
    else if (kind == RPC_REQUEST)
        refuse_request(line, METHOD_NOT_FOUND, "Method not found", exchange);
}

char *rpc_failure(const json_t *reply)
{
    const json_t *error = json_object_get(reply, "error");
    if (!error || json_is_null(error))
        return NULL;
    const char *message = json_get_string(error, "message");
    const char *details = json_get_string(json_object_get(error, "data"), "details");
    return g_strconcat(message ? message : "the request failed", details ? ": " : NULL, details,
                       NULL);
}

#include "server/e2b/conduit.h"

#include "base/message.h"
#include "server/framed.h"
#include "server/front/guard.h"
#include "wire/scope.h"

struct Conduit {
    Engine *engine;
    Caller caller;
    const char *operation;
    json_t *params;
    int near, far; /* Our end of the door, and the handler's. */
    int stream;
    Wait wait;
    Workers handler;
};

static void run_handler(void *data)
{
    Conduit *conduit = data;
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) result = operation_call(conduit->engine, &conduit->caller, conduit->operation,
                                              conduit->params, &error);
    framed_reply(conduit->engine, conduit->far, result, error);
}

static bool await_frame(const Conduit *conduit, CallMessage wanted, Frame *ret, GError **error)
{
    do {
        frame_clear(ret);
        if (!frame_receive_with_streams(conduit->near, CALL_PAYLOAD_MAX, &conduit->wait, ret))
            return fail_errno(error, "cannot follow the call");
    } while (ret->type != wanted && ret->type != CALL_ERROR);
    g_autoptr(json_t) failure = ret->type == CALL_ERROR ? message_parse(ret) : NULL;
    return ret->type == wanted || message_fail(failure, error);
}

Conduit *conduit_open(const Inquiry *inquiry, const char *operation, json_t *params, GError **error)
{
    const Visit *visit = inquiry->visit;
    g_autoptr(Conduit) conduit = g_new(Conduit, 1);
    *conduit = (Conduit){.engine = visit->peer->front->engine,
                         .operation = operation,
                         .params = inquiry_about_sandbox(inquiry, params),
                         .near = -1,
                         .far = -1,
                         .stream = -1,
                         .wait = {NO_DEADLINE, visit->request->hangup_fd}};
    if (!framed_open_door(&conduit->near, &conduit->far, error))
        return NULL;
    guard_fill_caller(visit, &conduit->caller);
    framed_attach(&conduit->caller, conduit->far);
    workers_start(&conduit->handler, run_handler, conduit);
    auto_frame Frame offer = {0};
    if (!await_frame(conduit, CALL_STREAMS, &offer, error))
        return NULL;
    conduit->stream = steal_fd(&offer.streams[0].fd);
    io_set_nonblocking(conduit->stream);
    return g_steal_pointer(&conduit);
}

int conduit_stream(const Conduit *conduit)
{
    return conduit->stream;
}

json_t *conduit_finish(Conduit *conduit, GError **error)
{
    auto_frame Frame last = {0};
    close_fd(&conduit->stream);
    return await_frame(conduit, CALL_RESULT, &last, error) ? message_parse(&last) : NULL;
}

void conduit_free(Conduit *conduit)
{
    if (!conduit)
        return;
    /* The door first, or a file that was cut would seem to have ended. */
    close_fd(&conduit->near);
    close_fd(&conduit->stream);
    workers_wait(&conduit->handler);
    close_fd(&conduit->far);
    caller_clear(&conduit->caller);
    json_decref(conduit->params);
    g_free(conduit);
}

#include "server/front/calls.h"

#include "engine/upload.h"
#include "server/carrier.h"
#include "server/framed.h"
#include "server/front/peers.h"
#include "wire/scope.h"

typedef struct {
    Visit *visit;
    int door;
    json_t *result;
    GError *error;
} Answering;

/* In place of a workspace, a client may name the folder that it was uploaded from. */
static bool name_workspace(Engine *engine, const Caller *caller, json_t *request, GError **error)
{
    g_autofree char *folder = json_to_bytes(json_object_get(request, "folder"));
    g_autofree char *id = folder ? upload_find_workspace(engine, caller, folder, error) : NULL;
    if (id)
        json_object_set_new(json_object_get(request, "params"), "workspace", json_string(id));
    return !folder || id;
}

/* It is not adapted, so a person's command has no time limit. */
static json_t *perform(Visit *visit, json_t *request, GError **error)
{
    Engine *engine = visit->peer->front->engine;
    const Operation *operation = operation_find(json_get_string(request, "operation"), error);
    if (!operation)
        return NULL;
    /* The log and the metrics then give its own route. */
    visit->operation = operation->path ? operation : NULL;
    peer_work(visit->peer, operation->answer != ANSWER_JSON);
    g_auto(Call) call = {0};
    if (!name_workspace(engine, &visit->caller, request, error) ||
        !operation_admit(operation, engine, &visit->caller, json_object_get(request, "params"),
                         false, &call, error))
        return NULL;
    visit->workspace_id = call.row ? g_strdup(call.row->id) : NULL;
    return operation_run(operation, &call, error);
}

static void answer(void *data)
{
    Answering *answering = data;
    Visit *visit = answering->visit;
    Wait wait = wait_for(BODY_MS, -1);
    g_autoptr(json_t) request = framed_receive(answering->door, &wait, &answering->error);
    framed_attach(&visit->caller, answering->door);
    answering->result = request ? perform(visit, request, &answering->error) : NULL;
    framed_reply(visit->peer->front->engine, answering->door, answering->result, answering->error);
}

/* The front ends a call by ceasing to read, so the client may still be there to be told. One who
 * has revoked their own token gets their result in this way. */
static void say_last_word(Carrier *carrier, Answering *answering, Carriage carriage)
{
    const Operation *operation = answering->visit->operation;
    if (answering->result && operation && operation->answer == ANSWER_JSON) {
        carrier_send(carrier, CALL_RESULT, answering->result);
        return;
    }
    g_clear_error(&answering->error);
    if (carriage == PEER_WRONG)
        fail(&answering->error, ERROR_INVALID, "a frame was malformed or out of place");
    else
        fail(&answering->error, ERROR_UNAVAILABLE,
             "the server ended this call, because it is stopping or your token no longer allows "
             "it. What was kept is safe, and an agent's turn goes on");
    g_autoptr(json_t) reply = message_of_error(answering->error);
    carrier_send(carrier, CALL_ERROR, reply);
}

static bool check_asked(const Visit *visit, GError **error)
{
    if (!websocket_is_asked_for(visit->request))
        return fail(error, ERROR_INVALID,
                    "this route needs a WebSocket. A proxy must pass the Upgrade header");
    return g_strcmp0(visit_header(visit, CARRIER_HEADER), CARRIER_PROTOCOL) == 0 ||
           fail(error, ERROR_CONFLICT,
                "the server is Paddock " PADDOCK_VERSION ", whose protocol your paddock does not "
                "speak. Install the same version");
}

bool calls_serve(Visit *visit, GError **error)
{
    auto_close int near = -1, far = -1;
    if (!check_asked(visit, error) || !framed_open_door(&near, &far, error))
        return false;
    g_autoptr(WebSocket) socket = websocket_accept(visit->request, NULL, NULL);
    g_autoptr(Carrier) carrier = carrier_new(socket, false);

    Answering answering = {visit, far};
    Workers handler = {0};
    workers_start(&handler, answer, &answering);
    Carriage carriage = carrier_run(carrier, near);
    close_fd(&near);
    workers_wait(&handler);
    if (carriage != CARRIED)
        say_last_word(carrier, &answering, carriage);
    visit->code = answering.error ? error_code_name(answering.error) : NULL;
    json_decref(answering.result);
    g_clear_error(&answering.error);
    return true;
}

#include "server/framed.h"

#include <signal.h>
#include <sys/socket.h>

#include "api/operations.h"
#include "base/message.h"
#include "wire/scope.h"

#define REQUEST_TIMEOUT_MS 10000

/* A copy may have been given something else to be cancelled by. */
static int door_of(const Caller *caller)
{
    return caller->original->wait.cancel_fd;
}

/* A reader may take as long as it likes, as a pager does. It holds up nothing but its own call. */
static bool send_event(const Caller *caller, const json_t *event)
{
    return message_send(door_of(caller), CALL_EVENT, event, &wait_forever);
}

static bool send_streams(const Caller *caller, Frame *streams)
{
    streams->type = CALL_STREAMS;
    return frame_send(door_of(caller), streams, &wait_forever);
}

static int take_signal(const Caller *caller)
{
    auto_frame Frame frame = {0};
    uint32_t number;
    if (!frame_receive(door_of(caller), 2 * sizeof number, &wait_forever, &frame))
        return -1;
    Reader in = reader_of(&frame.payload);
    if (frame.type != CALL_SIGNAL || !take_u32(&in, &number) || number == 0 || number >= NSIG)
        return -1;
    take_u32(&in, &((Caller *)caller)->window);
    return (int)number;
}

void framed_attach(Caller *caller, int fd)
{
    caller->wait = (Wait){NO_DEADLINE, fd};
    caller->original = caller;
    caller->send_event = send_event;
    caller->send_streams = send_streams;
    caller->take_signal = take_signal;
}

void framed_reply(Engine *engine, int fd, const json_t *result, const GError *error)
{
    g_autoptr(GError) instead = NULL;
    if (result && !message_send(fd, CALL_RESULT, result, &wait_forever) && errno == EMSGSIZE)
        fail(&instead, ERROR_FAILED, "the result is larger than %zu MiB", CALL_PAYLOAD_MAX >> 20);
    else if (error_is(error, ERROR_CANCELLED) && engine && flag_is_raised(engine->stop))
        fail(&instead, ERROR_FAILED, "the engine was stopped while this was running");
    g_autoptr(json_t) reply = instead || error ? message_of_error(instead ? instead : error) : NULL;
    if (reply)
        message_send(fd, CALL_ERROR, reply, &wait_forever);
}

json_t *framed_receive(int fd, const Wait *wait, GError **error)
{
    auto_frame Frame frame = {0};
    if (!frame_receive(fd, CALL_PAYLOAD_MAX, wait, &frame)) {
        fail_errno(error, "cannot read the request");
        return NULL;
    }
    json_t *request = frame.type == CALL_REQUEST ? message_parse(&frame) : NULL;
    if (!request)
        fail(error, ERROR_INVALID, "the request is not JSON");
    return request;
}

bool framed_open_door(int *ret_near, int *ret_far, GError **error)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair) < 0)
        return fail_errno(error, "cannot make a socket");
    *ret_near = pair[0];
    *ret_far = pair[1];
    return true;
}

bool framed_greet(int fd)
{
    g_autoptr(json_t) hello = json_pack("{ss si}", "version", PADDOCK_VERSION, "pid", getpid());
    return message_send(fd, CALL_HELLO, hello, &(Wait){0, -1});
}

bool framed_read_whereabouts(Caller *caller, const json_t *about, GError **error)
{
    caller->folder = json_to_bytes(json_object_get(about, "folder"));
    caller->variables = json_to_bytes_list(json_object_get(about, "variables"));
    caller->umask = (mode_t)json_get_integer(about, "umask") & 0777;
    return (caller->variables && (!caller->folder || g_path_is_absolute(caller->folder))) ||
           fail(error, ERROR_INVALID, "the request does not say who is calling");
}

void framed_serve(Engine *engine, int fd, Caller *caller)
{
    g_autoptr(GError) error = NULL;
    Wait wait = wait_for(REQUEST_TIMEOUT_MS, -1);
    g_autoptr(json_t) request = framed_receive(fd, &wait, &error), result = NULL;
    framed_attach(caller, fd);
    if (request && framed_read_whereabouts(caller, json_object_get(request, "caller"), &error))
        result = operation_call(engine, caller, json_get_string(request, "operation"),
                                json_object_get(request, "params"), &error);
    framed_reply(engine, fd, result, error);
}

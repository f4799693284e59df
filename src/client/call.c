#include "client/call.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>

#include "base/message.h"
#include "client/variables.h"
#include "wire/scope.h"

#define SLOW_MS 1000

struct ClientCall {
    const Client *client;
    const CallHooks *hooks;
    int fd;
    const Login *login;
};

/* umask(2) can be read only by changing it, which another thread could catch. */
static int read_umask(void)
{
    char status[512] = {0};
    auto_close int fd = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
    const char *line = read(fd, status, sizeof status - 1) > 0 ? strstr(status, "\nUmask:") : NULL;
    return line ? (int)g_ascii_strtoull(line + strlen("\nUmask:"), NULL, 8) : 022;
}

json_t *client_describe_caller(void)
{
    auto_free char *folder = getcwd(NULL, 0);
    return json_pack("{so so si}", "folder", json_bytes(folder), "variables",
                     variables_for_engine(), "umask", read_umask());
}

static json_t *describe_caller(const Client *client, const Login *login)
{
    json_t *caller = client->caller ? json_deep_copy(client->caller) : client_describe_caller();
    if (login->url)
        json_object_update_new(caller, json_pack("{ss* so}", "token", login->token, "state",
                                                 json_bytes(client->state_folder)));
    return caller;
}

void client_call_signal(ClientCall *call, int number)
{
    frame_send_u32(call->fd, CALL_SIGNAL, (uint32_t)number, &wait_forever);
}

void client_call_resize(ClientCall *call, uint32_t window)
{
    auto_frame Frame frame = {.type = CALL_SIGNAL};
    put_u32(&frame.payload, SIGWINCH);
    put_u32(&frame.payload, window);
    frame_send(call->fd, &frame, &wait_forever);
}

static bool pass_streams(ClientCall *call, Frame *frame, GError **error)
{
    const CallHooks *hooks = call->hooks;
    if (!hooks->on_streams)
        return fail(error, ERROR_INVALID,
                    "this operation has streams, which this call cannot take");
    int fds[FRAME_STREAMS_MAX] = {-1, -1, -1, -1};
    for (size_t i = 0; i < frame->stream_count; i++)
        fds[i] = steal_fd(&frame->streams[i].fd);
    bool taken = hooks->on_streams(hooks->data, call, fds, frame->stream_count, error);
    for (size_t i = 0; i < frame->stream_count; i++)
        close_fd(&fds[i]);
    return taken;
}

static bool fail_as_ended(const ClientCall *call, GError **error)
{
    if (call->login->url)
        return fail(error, ERROR_FAILED, "the paddockd that carried this to %s has ended",
                    call->login->url);
    return fail(error, ERROR_FAILED,
                "the engine ended in the middle of this. What was kept is safe, and the next "
                "command starts it again. %s/" ENGINE_LOG " may say why",
                call->client->state_folder);
}

/* Sets `*ret_result` if the frame was the last. */
static bool receive(ClientCall *call, json_t **ret_result, GError **error)
{
    auto_frame Frame frame = {0};
    if (!frame_receive_with_streams(call->fd, CALL_PAYLOAD_MAX, &wait_forever, &frame))
        return fail_as_ended(call, error);
    if (frame.type == CALL_STREAMS)
        return pass_streams(call, &frame, error);
    g_autoptr(json_t) value = message_parse(&frame);
    if (frame.type == CALL_ERROR || !value)
        return message_fail(value, error);
    if (frame.type == CALL_RESULT)
        *ret_result = g_steal_pointer(&value);
    const CallHooks *hooks = call->hooks;
    return frame.type != CALL_EVENT || !hooks->on_event ||
           hooks->on_event(hooks->data, value, error);
}

json_t *client_call(const Client *client, const char *operation, const json_t *params,
                    const CallHooks *hooks, GError **error)
{
    static const CallHooks no_hooks;
    hooks = hooks ? hooks : &no_hooks;
    g_auto(Login) found = {0};
    const Login *login = client->login ? client->login : &found;
    if (!client->login && !login_find(client->state_folder, &found, error))
        return NULL;
    pid_t unreaped, *group = hooks->ret_group ? hooks->ret_group : &unreaped;
    auto_close int fd = login->url ? client_connect_to(client, login->url, group, error)
                                   : client_connect(client, hooks->reach, error);
    if (fd < 0)
        return NULL;
    ClientCall call = {client, hooks, fd, login};
    int watched = hooks->watch ? hooks->watch(hooks->data, &call) : -1;
    g_autoptr(json_t) request = json_pack("{so so so}", "operation", json_text(operation), "params",
                                          params ? json_incref((json_t *)params) : json_object(),
                                          "caller", describe_caller(client, login));
    /* That the engine has gone, and any last word of its, is found by reading. */
    if (!message_send(fd, CALL_REQUEST, request, &wait_forever) && errno != EPIPE) {
        fail_errno(error, "cannot send the request");
        return NULL;
    }

    json_t *result = NULL;
    for (Wait wait = hooks->on_slow ? wait_for(SLOW_MS, -1) : wait_forever; !result;
         wait = wait_forever) {
        struct pollfd fds[] = {{watched, POLLIN, 0}, {fd, POLLIN, 0}};
        if (!io_poll(fds, COUNT(fds), &wait) && hooks->on_slow)
            hooks->on_slow();
        if ((fds[0].revents && !hooks->on_readable(hooks->data, &call, watched, error)) ||
            (fds[1].revents && !receive(&call, &result, error)))
            return NULL;
    }
    return result;
}

json_t *client_get_workspace(const Client *client, const char *workspace, GError **error)
{
    g_autoptr(json_t) params = json_pack("{so}", "workspace", json_text(workspace));
    return client_call(client, "workspace.get", params, NULL, error);
}

char *client_redeem(const Client *client, const char *code, GError **error)
{
    g_autoptr(json_t) params = json_pack("{ss}", "code", code);
    g_autoptr(json_t) made = client_call(client, CONNECT_REDEEM, params, NULL, error);
    return g_strdup(json_get_string(made, "token"));
}

#include "server/socket.h"

#include <signal.h>
#include <sys/socket.h>

#include "api/operations.h"
#include "base/message.h"
#include "base/state.h"
#include "wire/scope.h"

#define REQUEST_TIMEOUT_MS 10000
#define PARTING_GRACE_MS 1000
#define ACCEPT_RETRY_US 10000

typedef struct {
    Caller caller; /* First, so that its functions can find the rest. */
    Door *door;
    int fd;
} Client;

static int fd_of(const Caller *caller)
{
    return ((const Client *)caller)->fd;
}

/* A reader may take as long as it likes, as a pager does. It holds up nothing but its own call. */
static bool send_event(const Caller *caller, const json_t *event)
{
    return message_send(fd_of(caller), CALL_EVENT, event, &wait_forever);
}

static bool send_streams(const Caller *caller, Frame *streams)
{
    streams->type = CALL_STREAMS;
    return frame_send(fd_of(caller), streams, &wait_forever);
}

static int take_signal(const Caller *caller)
{
    auto_frame Frame frame = {0};
    uint32_t number;
    if (!frame_receive(fd_of(caller), 2 * sizeof number, &wait_forever, &frame))
        return -1;
    Reader in = reader_of(&frame.payload);
    if (frame.type != CALL_SIGNAL || !take_u32(&in, &number) || number == 0 || number >= NSIG)
        return -1;
    take_u32(&in, &((Client *)caller)->caller.window);
    return (int)number;
}

static void send_error(int fd, const GError *error, const Wait *wait)
{
    g_autoptr(json_t) reply = message_of_error(error);
    message_send(fd, CALL_ERROR, reply, wait);
}

static json_t *receive_request(int fd, GError **error)
{
    Wait wait = wait_for(REQUEST_TIMEOUT_MS, -1);
    g_autoptr(json_t) hello = json_pack("{ss si}", "version", PADDOCK_VERSION, "pid", getpid());
    auto_frame Frame frame = {0};
    if (!message_send(fd, CALL_HELLO, hello, &wait) ||
        !frame_receive(fd, CALL_PAYLOAD_MAX, &wait, &frame)) {
        fail_errno(error, "cannot read the request");
        return NULL;
    }
    json_t *request = frame.type == CALL_REQUEST ? message_parse(&frame) : NULL;
    if (!request)
        fail(error, ERROR_INVALID, "the request is not JSON");
    return request;
}

static json_t *answer(Client *client, GError **error)
{
    Engine *engine = client->door->engine;
    g_autoptr(json_t) request = receive_request(client->fd, error);
    if (!request)
        return NULL;
    const json_t *about = json_object_get(request, "caller");
    client->caller = (Caller){
        .team_id = engine->local_team_id,
        .person_id = engine->local_person_id,
        .role = ROLE_OWNER,
        .folder = json_to_bytes(json_object_get(about, "folder")),
        .variables = json_to_bytes_list(json_object_get(about, "variables")),
        .umask = (mode_t)json_get_integer(about, "umask") & 0777,
        .wait = {NO_DEADLINE, client->fd},
        .send_event = send_event,
        .send_streams = send_streams,
        .take_signal = take_signal,
    };
    if (!client->caller.variables ||
        (client->caller.folder && !g_path_is_absolute(client->caller.folder))) {
        fail(error, ERROR_INVALID, "the request does not say who is calling");
        return NULL;
    }
    return operation_call(engine, &client->caller, json_get_string(request, "operation"),
                          json_object_get(request, "params"), error);
}

static void serve(void *data)
{
    g_autofree Client *client = data;
    Door *door = client->door;
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) result = answer(client, &error);
    if (result && !message_send(client->fd, CALL_RESULT, result, &wait_forever) &&
        errno == EMSGSIZE)
        fail(&error, ERROR_FAILED, "the result is larger than %zu MiB", CALL_PAYLOAD_MAX >> 20);
    if (error_is(error, ERROR_CANCELLED) && flag_is_raised(door->engine->stop)) {
        g_clear_error(&error);
        fail(&error, ERROR_FAILED, "the engine was stopped while this was running");
    }
    if (error)
        send_error(client->fd, error, &wait_forever);

    g_autoptr(Settings) settings = client->caller.settings;
    g_free(client->caller.folder);
    g_strfreev(client->caller.variables);
    LOCKED(&door->lock);
    g_hash_table_remove(door->clients, GINT_TO_POINTER(client->fd));
    close(client->fd);
    /* Asking whether the engine runs must not be what keeps it running. */
    if (settings) {
        door->last_left = now_ms();
        door->linger_ms = settings->linger_seconds * (gint64)1000;
    }
    flag_raise(door->engine->changed);
}

void door_accept(Door *door)
{
    auto_close int fd = accept4(door->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0) {
        if (errno == EMFILE || errno == ENFILE)
            g_usleep(ACCEPT_RETRY_US);
        return;
    }
    g_autoptr(GError) refusal = NULL;
    LOCKED(&door->lock);
    if (!state_trusts_peer(fd))
        fail(&refusal, ERROR_FORBIDDEN, "this engine belongs to another user");
    else if (g_hash_table_size(door->clients) >= CLIENTS_MAX)
        fail(&refusal, ERROR_CONFLICT,
             "the engine already has %d clients. Try again when some have ended", CLIENTS_MAX);
    if (refusal) {
        send_error(fd, refusal, &(Wait){0, -1});
        return;
    }
    Client *client = g_new0(Client, 1);
    client->door = door;
    client->fd = steal_fd(&fd);
    g_hash_table_add(door->clients, GINT_TO_POINTER(client->fd));
    workers_start(&door->calls, serve, client);
}

Door *door_open(Engine *engine, int state, GError **error)
{
    struct sockaddr_un address = state_socket_address(state);
    auto_close int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    unlinkat(state, ENGINE_SOCKET, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        listen(fd, SOMAXCONN) < 0) {
        fail_errno(error, "cannot listen on %s/" ENGINE_SOCKET, engine->state);
        return NULL;
    }
    g_autoptr(Settings) presets = settings_parse("", 0, NULL);
    Door *door = g_new0(Door, 1);
    door->engine = engine;
    door->state = state;
    door->listener = steal_fd(&fd);
    door->clients = g_hash_table_new(NULL, NULL);
    door->last_left = now_ms();
    door->linger_ms = presets->linger_seconds * (gint64)1000;
    return door;
}

gint64 door_quiet_at(Door *door)
{
    LOCKED(&door->lock);
    return g_hash_table_size(door->clients) ? NO_DEADLINE : door->last_left + door->linger_ms;
}

void door_stop_listening(Door *door)
{
    unlinkat(door->state, ENGINE_SOCKET, 0);
    close_fd(&door->listener);
}

static void shut_client(void *fd, void *value, void *how)
{
    shutdown(GPOINTER_TO_INT(fd), GPOINTER_TO_INT(how));
}

/* Gives the calls a moment to end by themselves first. */
static void shut_clients(Door *door, int how)
{
    Wait grace = wait_for(PARTING_GRACE_MS, -1);
    while (door_quiet_at(door) == NO_DEADLINE && io_wait(door->engine->changed, POLLIN, &grace))
        flag_lower(door->engine->changed);
    LOCKED(&door->lock);
    g_hash_table_foreach(door->clients, shut_client, GINT_TO_POINTER(how));
}

void door_close(Door *door)
{
    shut_clients(door, SHUT_RD);   /* Cancels them, and they can still say so. */
    shut_clients(door, SHUT_RDWR); /* Frees those that are stuck writing. */
    workers_wait(&door->calls);
    g_hash_table_unref(door->clients);
    g_free(door);
}

#include "server/socket.h"

#include <sys/socket.h>

#include "base/message.h"
#include "base/state.h"
#include "engine/ultimatum.h"
#include "server/framed.h"
#include "wire/scope.h"

#define PARTING_GRACE_MS 1000
#define ACCEPT_RETRY_US 10000

typedef struct {
    Door *door;
    int fd;
} Client;

static void serve(void *data)
{
    g_autofree Client *client = data;
    Door *door = client->door;
    Engine *engine = door->engine;
    g_auto(Caller) caller = {g_strdup(engine->local_team_id), g_strdup(engine->local_person_id),
                             ROLE_OPERATOR, .is_local = true};
    framed_serve(engine, client->fd, &caller);

    LOCKED(&door->lock);
    g_hash_table_remove(door->clients, GINT_TO_POINTER(client->fd));
    close(client->fd);
    /* Asking whether the engine runs must not be what keeps it running. */
    if (caller.settings) {
        door->last_left = now_ms();
        door->linger_ms = caller.settings->linger_seconds * (gint64)1000;
    }
    flag_raise(engine->changed);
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
        g_autoptr(json_t) reply = message_of_error(refusal);
        message_send(fd, CALL_ERROR, reply, &(Wait){0, -1});
        return;
    }
    /* The client then writes its request while its thread starts. */
    if (!framed_greet(fd))
        return;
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
    ULTIMATUM(ultimatum_for_users(door->engine));
    workers_wait(&door->calls);
    g_hash_table_unref(door->clients);
    g_free(door);
}

#include "client/keeper.h"

#include <sys/socket.h>

#include "base/message.h"
#include "base/string_sets.h"
#include "base/threads.h"
#include "client/spawn.h"
#include "wire/scope.h"

#define ANSWER_MAX (64 << 10)

struct Keeper {
    bool is_temporary;
    pthread_mutex_t lock; /* Guards the rest, and is held for a whole request. */
    int fd;
    pid_t group;
};

Keeper *keeper_new(bool is_temporary)
{
    Keeper *keeper = g_new(Keeper, 1);
    *keeper = (Keeper){is_temporary, PTHREAD_MUTEX_INITIALIZER, -1};
    return keeper;
}

/* Closing would not tell it, while a forked child of ours has the socket too. */
static void dismiss(Keeper *keeper)
{
    if (keeper->fd < 0)
        return;
    shutdown(keeper->fd, SHUT_WR);
    io_wait(keeper->fd, POLLRDHUP, &wait_forever);
    close_fd(&keeper->fd);
    client_reap(keeper->group);
}

void keeper_free(Keeper *keeper)
{
    if (keeper)
        dismiss(keeper);
    g_free(keeper);
}

static bool ask(const Keeper *keeper, const Client *client, GError **error)
{
    auto_frame Frame answer = {0};
    if (!frame_send(keeper->fd, &(Frame){.type = CALL_REQUEST}, &wait_forever) ||
        !frame_receive(keeper->fd, ANSWER_MAX, &wait_forever, &answer))
        return fail(error, ERROR_FAILED, "the paddockd that kept the engine of %s has ended",
                    client->state_folder);
    g_autoptr(json_t) value = message_parse(&answer);
    return answer.type == CALL_RESULT || message_fail(value, error);
}

bool keeper_engage(Keeper *keeper, const Client *client, GError **error)
{
    LOCKED(&keeper->lock);
    if (keeper->fd >= 0)
        return true;
    const char *kind = keeper->is_temporary ? "temporary" : "private";
    keeper->fd = client_spawn(client, STRV(kind, client->state_folder, client->settings_file), -1,
                              &keeper->group, error);
    if (keeper->fd >= 0 && !ask(keeper, client, error))
        dismiss(keeper);
    return keeper->fd >= 0;
}

bool keeper_start_engine(Keeper *keeper, const Client *client, GError **error)
{
    LOCKED(&keeper->lock);
    return ask(keeper, client, error);
}

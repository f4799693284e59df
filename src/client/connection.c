#include "client/connection.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>

#include "base/files.h"
#include "base/message.h"
#include "base/settings.h"
#include "base/state.h"
#include "base/string_sets.h"
#include "client/keeper.h"
#include "client/spawn.h"
#include "wire/scope.h"

#define HELLO_TIMEOUT_MS 30000
#define HELLO_MAX 4096
#define ATTEMPTS 5

Client *client_new(const char *state_folder, const char *programs)
{
    Client *client = g_new0(Client, 1);
    client->state_folder =
        state_folder ? g_canonicalize_filename(state_folder, NULL) : state_default_folder();
    client->settings_file = state_folder
                                ? g_build_filename(client->state_folder, SETTINGS_FILE, NULL)
                                : state_default_settings();
    client->programs = g_strdup(programs);
    return client;
}

void client_free(Client *client)
{
    if (!client)
        return;
    g_free(client->state_folder);
    g_free(client->settings_file);
    g_free(client->programs);
    g_free(client);
}

static int dial(int state)
{
    struct sockaddr_un address = state_socket_address(state);
    auto_close int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        !io_set_nonblocking(fd))
        return -1;
    return steal_fd(&fd);
}

/* Of all the clients that find no engine, one starts it while the others wait here. */
static bool start_engine(const Client *client, int state, bool in_scope, GError **error)
{
    if (client->keeper)
        return keeper_start_engine(client->keeper, client, error);
    auto_close int log = openat(state, ENGINE_LOG, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    /* A description of its own: the engine inherits `log`, and would hold a lock on it for ever. */
    auto_close int lock = log < 0 ? -1 : openat(state, ENGINE_LOG, O_WRONLY | O_CLOEXEC);
    if (lock < 0 || flock(lock, LOCK_EX) < 0)
        return fail_errno(error, "cannot write %s/" ENGINE_LOG, client->state_folder);
    auto_close int started_meanwhile = dial(state);
    return started_meanwhile >= 0 || client_spawn_engine(client, state, log, in_scope, error);
}

static bool check_hello(const Frame *frame, Reach reach, GError **error)
{
    g_autoptr(json_t) hello = message_parse(frame);
    const char *version = json_get_string(hello, "version");
    if (frame->type == CALL_ERROR)
        return message_fail(hello, error);
    if (frame->type != CALL_HELLO || !version)
        return fail(error, ERROR_FAILED,
                    "what listens on " ENGINE_SOCKET " is not Paddock's engine");
    if (reach == START_IF_NEEDED && strverscmp(version, PADDOCK_VERSION) < 0)
        return fail(
            error, ERROR_CONFLICT,
            "this paddock (%s) is newer than the engine that is running (%s). Run "
            "`paddock engine stop` when its work is done, and try again. Workspaces are kept",
            PADDOCK_VERSION, version);
    return true;
}

/* -1 with no error means that no engine is there, or that it was just leaving. */
static int greet(const Client *client, int state, Reach reach, GError **error)
{
    auto_close int fd = dial(state);
    if (fd >= 0 && !state_trusts_peer(fd)) {
        fail(error, ERROR_FORBIDDEN, "another user's process listens in %s", client->state_folder);
        return -1;
    }
    Wait wait = wait_for(HELLO_TIMEOUT_MS, -1);
    auto_frame Frame hello = {0};
    if (fd >= 0 && frame_receive(fd, HELLO_MAX, &wait, &hello))
        return check_hello(&hello, reach, error) ? steal_fd(&fd) : -1;
    if (errno != ENOENT && errno != ECONNREFUSED && errno != ECONNRESET && errno != EPIPE)
        fail_errno(error, "cannot reach the engine of %s", client->state_folder);
    return -1;
}

int client_connect(const Client *client, Reach reach, GError **error)
{
    if (client->keeper && !keeper_engage(client->keeper, client, error))
        return -1;
    bool is_absent =
        reach == ONLY_IF_RUNNING && !g_file_test(client->state_folder, G_FILE_TEST_EXISTS);
    auto_close int state = is_absent ? -1 : state_open(client->state_folder, error);
    if (state < 0 && !is_absent)
        return -1;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        g_autoptr(GError) cause = NULL;
        int fd = is_absent ? -1 : greet(client, state, reach, &cause);
        if (fd >= 0)
            return fd;
        if (!cause && reach == ONLY_IF_RUNNING)
            fail(&cause, ERROR_NOT_FOUND, "no engine is running");
        /* If systemd will not give it a scope, the next attempt goes without. */
        if (cause || !start_engine(client, state, attempt == 0, &cause)) {
            fail_with(error, &cause);
            return -1;
        }
    }
    fail(error, ERROR_FAILED, "the engine ends as soon as it starts. See %s/" ENGINE_LOG,
         client->state_folder);
    return -1;
}

int client_connect_to(const Client *client, const char *url, pid_t *ret_group, GError **error)
{
    /* It prints nothing, unless it cannot start or has crashed. */
    int errors = fcntl(STDERR_FILENO, F_GETFD) == 0 ? STDERR_FILENO : -1;
    return client_spawn(client, STRV("connect", url), errors, ret_group, error);
}

void client_stay_local(Client *client)
{
    static const Login none;
    client->login = &none;
}

#include "server/keeping.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/message.h"
#include "base/state.h"
#include "base/string_sets.h"
#include "client/connection.h"
#include "store/store.h"
#include "wire/scope.h"

#define OWNER_LOCK "owner.lock"
/* Time for the keeper of a program that has just died to notice. */
#define HANDOVER_MS 2000
#define HANDOVER_RETRY_US 10000

typedef struct {
    Client *client;
    char *temporary; /* The folder that goes at the end, or NULL. */
    int claim;       /* Locked while the state is ours. -1 until then. */
} Keeping;

/* Unlike the socket itself, this tells of a process's end while its forked children live on. */
static int open_peer(int socket)
{
    struct ucred peer;
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0
               ? pidfd_open(peer.pid, 0)
               : -1;
}

/* What a power cut has left, or the killing of a whole container. A folder that has no state in it
 * yet may be about to be locked. */
static void sweep_abandoned(const char *parent)
{
    g_autoptr(GDir) dir = g_dir_open(parent, 0, NULL);
    for (const char *name; dir && (name = g_dir_read_name(dir));) {
        if (!g_str_has_prefix(name, TEMPORARY_PREFIX))
            continue;
        g_autofree char *path = g_build_filename(parent, name, NULL);
        auto_close int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        struct stat status;
        if (fd < 0 || fstat(fd, &status) < 0 || status.st_uid != geteuid())
            continue;
        auto_close int state = openat(fd, TEMPORARY_STATE, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (state >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0 && flock(state, LOCK_EX | LOCK_NB) == 0)
            folder_remove(path, NULL);
    }
}

static int claim_temporary(const char *folder, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(folder);
    sweep_abandoned(parent);
    if (mkdir(folder, 0700) < 0) {
        fail_errno(error, "cannot create %s (TMPDIR chooses where)", folder);
        return -1;
    }
    int fd = folder_open(folder, error);
    flock(fd, LOCK_EX);
    return fd;
}

static bool has_engine(const Client *client)
{
    auto_close int fd = client_connect(client, ONLY_IF_RUNNING, NULL);
    return fd >= 0;
}

/* An engine that runs there already is somebody else's, and is not ours to end. */
static int claim_private(const Client *client, GError **error)
{
    const char *folder = client->state_folder;
    g_autofree char *database = g_build_filename(folder, STORE_FILE, NULL);
    auto_close int state = store_check_version(database, error) ? state_open(folder, error) : -1;
    auto_close int fd =
        state < 0 ? -1 : openat(state, OWNER_LOCK, O_CREAT | O_RDWR | O_CLOEXEC, 0600);
    if (state >= 0 && fd < 0)
        fail_errno(error, "cannot write %s/" OWNER_LOCK, folder);
    for (gint64 deadline = now_ms() + HANDOVER_MS; fd >= 0; g_usleep(HANDOVER_RETRY_US)) {
        bool is_locked = flock(fd, LOCK_EX | LOCK_NB) == 0;
        if (is_locked && !has_engine(client))
            return steal_fd(&fd);
        if (now_ms() < deadline)
            continue;
        if (is_locked)
            fail(error, ERROR_CONFLICT,
                 "an engine runs in %1$s already, so it cannot be private. End it with "
                 "`PADDOCK_HOME=%1$s paddock engine stop`",
                 folder);
        else
            fail(error, ERROR_CONFLICT, "%s is the state folder of another client's private engine",
                 folder);
        break;
    }
    return -1;
}

static bool answer(Keeping *keeping)
{
    auto_frame Frame request = {0};
    if (!frame_receive(KEEPER_FD, 0, &wait_forever, &request))
        return false;
    g_autoptr(GError) error = NULL;
    if (keeping->claim < 0)
        keeping->claim = keeping->temporary ? claim_temporary(keeping->temporary, &error)
                                            : claim_private(keeping->client, &error);
    auto_close int engine = error ? -1 : client_connect(keeping->client, START_IF_NEEDED, &error);
    g_autoptr(json_t) reply = error ? message_of_error(error) : json_object();
    return message_send(KEEPER_FD, error ? CALL_ERROR : CALL_RESULT, reply, &wait_forever);
}

/* An engine holds the state folder's lock to its end, even one that has stopped listening. The next
 * owner need not wait for that, since its engine will. */
static void clear_up(Keeping *keeping)
{
    auto_close int state = folder_open(keeping->client->state_folder, NULL);
    auto_close int socket = client_connect(keeping->client, ONLY_IF_RUNNING, NULL);
    auto_close int engine = open_peer(socket);
    close_fd(&socket);
    bool is_ending = pidfd_send_signal(engine, SIGTERM, NULL, 0) == 0;
    if (is_ending && !keeping->temporary)
        close_fd(&keeping->claim);
    if (is_ending)
        io_wait(engine, POLLIN, &wait_forever);
    else
        flock(state, LOCK_EX);
    if (keeping->temporary)
        folder_remove(keeping->temporary, NULL);
}

void keeping_serve(const char *folder, const char *settings_file, bool is_temporary, int signals)
{
    /* So that an owner which is a container's first process inherits no engine to reap. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    signal(SIGCHLD, SIG_IGN);
    g_autofree char *programs = program_folder();
    g_autofree char *temporary = is_temporary ? g_path_get_dirname(folder) : NULL;
    g_autoptr(Client) client = client_new(folder, programs);
    string_replace(&client->settings_file, settings_file);
    Keeping keeping = {client, temporary, -1};

    auto_close int owner = open_peer(KEEPER_FD);
    struct pollfd fds[] = {{owner, POLLIN, 0}, {signals, POLLIN, 0}, {KEEPER_FD, POLLIN, 0}};
    while (owner >= 0 && io_poll(fds, COUNT(fds), &wait_forever) && !fds[0].revents &&
           !fds[1].revents && answer(&keeping))
        continue;
    if (keeping.claim >= 0)
        clear_up(&keeping);
    close_fd(&keeping.claim);
    shutdown(KEEPER_FD, SHUT_RDWR);
}

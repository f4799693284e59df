/* paddockd: the engine. Clients start it, and it ends when it has nothing to do. */
#include <fcntl.h>
#include <locale.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/pidfd.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include "base/state.h"
#include "engine/idle.h"
#include "engine/queue.h"
#include "rootfs/import.h"
#include "server/connect/connect.h"
#include "server/front/app.h"
#include "server/front/front.h"
#include "server/front/porch.h"
#include "server/keeping.h"
#include "server/mcp/door.h"
#include "server/socket.h"
#include "store/names.h"
#include "wire/call_protocol.h"
#include "wire/scope.h"

/* An engine that is stopping holds the lock until its sandboxes' files are synced. */
#define LOCK_PATIENCE_MS 60000
#define LOCK_RETRY_US 5000

/* Sandboxes inherit this, and programs that close every possible descriptor crawl with more. */
#define OPEN_FILES_MAX 65536

/* Left alone, each of malloc's arenas keeps the most that any burst of work has ever needed. */
#define TRIM_AFTER_MS 500

static int prepare_process(void)
{
    umask(022);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = MIN(files.rlim_max, OPEN_FILES_MAX);
        setrlimit(RLIMIT_NOFILE, &files);
    }
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    sigset_t stopping;
    sigemptyset(&stopping);
    sigaddset(&stopping, SIGTERM);
    sigaddset(&stopping, SIGINT);
    sigaddset(&stopping, SIGHUP);
    sigprocmask(SIG_BLOCK, &stopping, NULL);
    return signalfd(-1, &stopping, SFD_CLOEXEC);
}

/* The lock is on the folder itself, so it cannot be deleted from under its holder. */
static bool lock_state(int state, const char *path, GError **error)
{
    for (gint64 deadline = now_ms() + LOCK_PATIENCE_MS; flock(state, LOCK_EX | LOCK_NB) < 0;
         g_usleep(LOCK_RETRY_US)) {
        if (errno != EWOULDBLOCK)
            return fail_errno(error, "cannot lock %s", path);
        if (now_ms() > deadline)
            return fail(error, ERROR_CONFLICT,
                        "another engine holds %s and does not answer. End its paddockd process",
                        path);
    }
    return true;
}

/* Once its socket is deleted nobody could reach the engine, even to stop it. */
static int watch_deletions(const char *path)
{
    int watch = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    inotify_add_watch(watch, path, IN_DELETE);
    return watch;
}

static bool socket_is_gone(int watch, int state)
{
    char events[4096];
    return read(watch, events, sizeof events) > 0 && faccessat(state, ENGINE_SOCKET, F_OK, 0) < 0;
}

static void serve(Engine *engine, Door *door, int signals)
{
    auto_close int deletions = watch_deletions(engine->state);
    IdleReport idle = {0};
    gint64 trim_at = NO_DEADLINE;
    /* Tending visits every workspace under the engine's lock, and would hold a new call up. */
    for (bool only_accepted = false;;) {
        if (!only_accepted) {
            flag_lower(engine->changed);
            idle = idle_tend(engine);
        }
        gint64 end_at = idle.sandboxes || idle.is_tending || previews_are_running(engine)
                            ? NO_DEADLINE
                            : door_quiet_at(door);
        if (!only_accepted && now_ms() >= end_at)
            return;
        struct pollfd fds[] = {
            {door->listener, POLLIN, 0}, {signals, POLLIN, 0},         {engine->stop, POLLIN, 0},
            {deletions, POLLIN, 0},      {engine->changed, POLLIN, 0},
        };
        if (io_poll(fds, COUNT(fds), &(Wait){MIN(MIN(end_at, idle.next_due), trim_at), -1})) {
            trim_at = now_ms() + TRIM_AFTER_MS;
        } else if (now_ms() >= trim_at) {
            malloc_trim(0);
            trim_at = NO_DEADLINE;
        }
        if (fds[1].revents || fds[2].revents ||
            (fds[3].revents && socket_is_gone(deletions, door->state)))
            return;
        if (fds[0].revents)
            door_accept(door);
        only_accepted = fds[0].revents && !fds[4].revents && now_ms() < idle.next_due;
    }
}

static bool run(const char *folder, const char *settings_file, int *ready, GError **error)
{
    auto_close int signals = prepare_process();
    auto_close int state = state_open(folder, error);
    g_autofree char *real = path_real(folder);
    if (state < 0 || !lock_state(state, folder, error))
        return false;
    Engine *engine = engine_open(real, settings_file, error);
    Door *door = engine ? door_open(engine, state, error) : NULL;
    if (door) {
        engine->serve = front_serve;
        engine->has_web_app = app_is_built();
        engine->serve_preview = porch_open;
        close_fd(ready);
        serve(engine, door, signals);
        flag_raise(engine->stop);
        door_stop_listening(door);
        turns_stop_all(engine);
        door_close(door);
    }
    if (engine)
        engine_close(engine);
    return door != NULL;
}

static int unpack(void)
{
    g_autoptr(GError) error = NULL;
    /* libarchive gives no name for a file that it cannot spell in the locale. */
    setlocale(LC_CTYPE, "C.UTF-8");
    if (!rootfs_import(STDIN_FILENO, &error))
        fprintf(stderr, "%s\n", error->message);
    return error != NULL;
}

static int print_names(const char *state)
{
    g_autofree char *file = g_build_filename(state, STORE_FILE, NULL);
    g_autoptr(json_t) names = store_peek_names(file);
    return json_dumpf(names, stdout, 0) != 0;
}

/* What follows may outlast the call that started it, so the client is left no child to wait for.
 * There is no thread yet. */
static void leave_parent(void)
{
    auto_close int parent = pidfd_open(getpid(), 0);
    pid_t pid = fork();
    if (pid < 0)
        perror("paddockd: cannot fork");
    if (pid != 0)
        _exit(pid < 0);
    /* An engine divides its cgroup only if no other process but `paddock` is there. */
    if (parent >= 0)
        io_wait(parent, POLLIN, &wait_forever);
}

static int connect_to(const char *url)
{
    leave_parent();
    signal(SIGPIPE, SIG_IGN);
    connect_serve(url, CONNECT_FD);
    return 0;
}

static int keep(const char *folder, const char *settings_file, bool is_temporary)
{
    leave_parent();
    auto_close int signals = prepare_process();
    keeping_serve(folder, settings_file, is_temporary, signals);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc == 3 && g_str_equal(argv[1], "connect") && fcntl(CONNECT_FD, F_SETFD, FD_CLOEXEC) == 0)
        return connect_to(argv[2]);
    if (argc == 4 && g_strv_contains(STRV("private", "temporary"), argv[1]) &&
        fcntl(KEEPER_FD, F_SETFD, FD_CLOEXEC) == 0)
        return keep(argv[2], argv[3], g_str_equal(argv[1], "temporary"));
    if (argc == 2 && g_str_equal(argv[1], "unpack"))
        return unpack();
    if (argc == 3 && g_str_equal(argv[1], "names"))
        return print_names(argv[2]);
    if (argc == 3 && g_str_equal(argv[1], "mcp"))
        return mcp_stdio_serve(argv[2]);
    int ready = ENGINE_READY_FD;
    if (argc != 4 || !g_str_equal(argv[1], "engine") || fcntl(ready, F_SETFD, FD_CLOEXEC) < 0) {
        fputs("usage: paddockd engine|private|temporary STATE_FOLDER SETTINGS_FILE\n"
              "       paddockd connect URL\n"
              "`paddock` starts this program when it needs it.\n",
              stderr);
        return 2;
    }
    leave_parent();
    g_autoptr(GError) error = NULL;
    if (run(argv[2], argv[3], &ready, &error))
        return 0;
    dprintf(ready, "%s", error->message);
    return 1;
}

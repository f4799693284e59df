#include "server/life.h"

#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/state.h"
#include "engine/idle.h"
#include "engine/queue.h"
#include "server/front/app.h"
#include "server/front/front.h"
#include "server/front/porch.h"
#include "server/socket.h"
#include "wire/call_protocol.h"
#include "wire/scope.h"

/* An engine that is stopping holds the lock until its sandboxes' files are synced. */
#define LOCK_PATIENCE_MS 60000
#define LOCK_RETRY_US 5000

/* Sandboxes inherit this, and programs that close every possible descriptor crawl with more. */
#define OPEN_FILES_MAX 65536

/* Left alone, each of malloc's arenas keeps the most that any burst of work has ever needed. */
#define TRIM_AFTER_MS 500

int life_prepare_process(void)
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

bool life_run(const char *folder, const char *settings_file, int *ready, GError **error)
{
    auto_close int signals = life_prepare_process();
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

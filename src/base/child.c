#include "base/child.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/pidfd.h>
#include <sys/wait.h>

#include "wire/scope.h"
#include "wire/stream.h"

#define ERRORS_MAX ((size_t)16 << 10)

/* Time for git to remove its lock files. */
#define TERM_GRACE_MS 1000

pid_t child_start(const ChildSpec *spec, GError **error)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    /* Sources are above 2, since every program here keeps its standard descriptors open. */
    for (int fd = 0; fd < (int)COUNT(spec->fds); fd++) {
        if (spec->fds[fd] >= 0)
            posix_spawn_file_actions_adddup2(&actions, spec->fds[fd], fd);
        else
            posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    }
    if (spec->lifeline)
        posix_spawn_file_actions_adddup2(&actions, spec->lifeline, COUNT(spec->fds));
    posix_spawn_file_actions_addclosefrom_np(&actions,
                                             (int)COUNT(spec->fds) + (spec->lifeline != 0));
    posix_spawn_file_actions_addchdir_np(&actions, spec->folder ? spec->folder : "/");

    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    pid_t pid;
    int code = posix_spawn(&pid, spec->argv[0], &actions, &attributes, (char **)spec->argv,
                           (char **)spec->environment);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    if (code == 0)
        return pid;
    errno = code;
    fail_errno(error, "cannot start %s", spec->argv[0]);
    return -1;
}

int child_reap(pid_t pid)
{
    int status = 0;
    while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
        continue;
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

typedef struct {
    int near[3];
    Stream far[3];
} Pipes;

static void pipes_clear(Pipes *pipes)
{
    for (int i = 0; i < 3; i++) {
        close_fd(&pipes->near[i]);
        close_fd(&pipes->far[i].fd);
    }
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pipes, pipes_clear)

static void collect(int *fd, GString *into, size_t limit)
{
    char chunk[64 << 10];
    ssize_t got = read(*fd, chunk, sizeof chunk);
    if (got > 0 && into->len <= limit)
        g_string_append_len(into, chunk, got);
    else if (got == 0 || (got < 0 && errno != EAGAIN))
        close_fd(fd);
}

static void feed(int *fd, const GString *input, size_t *sent)
{
    ssize_t put = write(*fd, input->str + *sent, input->len - *sent);
    *sent += put > 0 ? (size_t)put : 0;
    if (*sent == input->len || (put < 0 && errno != EAGAIN))
        close_fd(fd);
}

/* Until the child has exited and left nothing to read. What it started may keep the pipes. */
static bool converse(int *near, int pidfd, ChildRun *run, const Wait *wait)
{
    size_t most = run->output_max ? run->output_max : CHILD_OUTPUT_MAX;
    for (size_t sent = 0;;) {
        struct pollfd fds[] = {
            {pidfd, POLLIN, 0},
            {near[0], POLLOUT, 0},
            {near[1], POLLIN, 0},
            {near[2], POLLIN, 0},
        };
        if (!io_poll(fds, COUNT(fds), wait))
            return false;
        if (fds[0].revents && !fds[2].revents && !fds[3].revents)
            return true;
        if (fds[1].revents && run->input)
            feed(&near[0], run->input, &sent);
        if (fds[2].revents && run->output)
            collect(&near[1], run->output, most);
        if (fds[3].revents)
            collect(&near[2], run->errors, ERRORS_MAX);
        if (run->output && run->output->len > most)
            return refuse(EFBIG);
    }
}

static void terminate(pid_t pid, int pidfd)
{
    Wait grace = wait_for(TERM_GRACE_MS, -1);
    kill(-pid, SIGTERM);
    io_wait(pidfd, POLLIN, &grace);
    kill(-pid, SIGKILL);
}

/* The kernel signals the owner of a pipe's reading end when the last writer has gone, even if that
 * was by kill -9. Unlike a parent-death signal, this needs no code in the child. */
static void arm_lifeline(int reader, pid_t group)
{
    fcntl(reader, F_SETOWN, -group);
    fcntl(reader, F_SETSIG, SIGTERM);
    fcntl(reader, F_SETFL, O_ASYNC);
}

bool child_run(const ChildSpec *spec, ChildRun *run, const Wait *wait, GError **error)
{
    g_auto(Pipes) pipes = {{-1, -1, -1}, {{.fd = -1}, {.fd = -1}, {.fd = -1}}};
    ChildSpec piped = *spec;
    const bool wanted[3] = {run->input, run->output, true};
    for (int i = 0; i < 3; i++) {
        if (!wanted[i])
            continue;
        if (!stream_open(i == 0 ? STREAM_READ : STREAM_WRITE, &pipes.near[i], &pipes.far[i]))
            return fail_errno(error, "cannot start %s", spec->argv[0]);
        piped.fds[i] = pipes.far[i].fd;
    }
    int lifeline[2];
    if (pipe2(lifeline, O_CLOEXEC) < 0)
        return fail_errno(error, "cannot start %s", spec->argv[0]);
    auto_close int reader = piped.lifeline = lifeline[0], writer = lifeline[1];
    pid_t pid = child_start(&piped, error);
    if (pid < 0)
        return false;
    arm_lifeline(reader, pid);
    for (int i = 0; i < 3; i++)
        close_fd(&pipes.far[i].fd);

    auto_close int pidfd = pidfd_open(pid, 0);
    bool ended = pidfd >= 0 && converse(pipes.near, pidfd, run, wait);
    if (!ended) {
        fail_errno(error, "%s", spec->argv[0]);
        terminate(pid, pidfd);
    }
    fcntl(reader, F_SETFL, 0); /* What it has left running on purpose may stay. */
    run->status = child_reap(pid);
    return ended;
}

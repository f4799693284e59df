#include "cli/exec.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/event.h"
#include "cli/invocation.h"
#include "cli/signals.h"
#include "cli/summary.h"
#include "client/call.h"
#include "client/pump.h"
#include "client/tty.h"

/* Our own descriptors never go inside: a terminal or a file there would be a way out. Static,
 * because the thread on stdin may still be waiting when we exit. */
static Pump pumps[3];
static int last_signal;
static ClientCall *running; /* Once the command has started. */
static bool has_terminal;

static void take_terminal(void)
{
    if (!has_terminal || !running)
        return;
    tty_make_raw();
    client_call_resize(running, tty_window()); /* It may have changed while we were not looking. */
}

static bool on_streams(void *data, ClientCall *call, int *fds, size_t count, GError **error)
{
    running = call;
    take_terminal();
    for (int i = 0; i < (int)MIN(count, G_N_ELEMENTS(pumps)); i++) {
        bool started = i != STDIN_FILENO ? pump_start(&pumps[i], fds[i], i, fds[i])
                       : has_terminal    ? pump_start_keyboard(&pumps[i], fds[i])
                                         : pump_start(&pumps[i], i, fds[i], fds[i]);
        if (!started)
            return fail_errno(error, "cannot start a thread");
        fds[i] = -1;
    }
    pump_leave(&pumps[STDIN_FILENO]);
    return true;
}

static int watch_signals(void *data, ClientCall *call)
{
    signal(SIGPIPE, SIG_IGN); /* It is the command that should get this. */
    signal(SIGTTIN, SIG_IGN); /* In the background, reading the terminal fails instead. */
    return signals_watch((const int[]){SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGWINCH,
                                       SIGTSTP, SIGCONT, 0});
}

/* Returns when we have been continued, or at once if no shell is there to do that. */
static void stop_with_command(void)
{
    tty_restore();
    /* Without a terminal, the command's group is one that the kernel will not stop by SIGTSTP. */
    if (running && !has_terminal)
        client_call_signal(running, SIGSTOP);
    signals_suspend();
    take_terminal();
    if (running)
        client_call_signal(running, SIGCONT);
}

static bool on_signal(void *data, ClientCall *call, int fd, GError **error)
{
    int number = signals_take(fd);
    if (number == SIGTSTP)
        stop_with_command();
    else if (number == SIGWINCH || number == SIGCONT)
        take_terminal();
    else
        client_call_signal(call, last_signal = number);
    return true;
}

static bool on_event(void *data, const json_t *event, GError **error)
{
    /* Ctrl-Z went inside, so it is for us to stop our own job, as the terminal would have. */
    if (json_has_string(json_object_get(event_message(event), "metadata"), "kind",
                        "command.stopped"))
        kill(0, SIGTSTP);
    print_remark(event);
    return true;
}

/* As after 2>&1, or on a terminal. One stream inside then keeps their order. */
static bool outputs_are_one(void)
{
    struct stat output, errors;
    return fstat(STDOUT_FILENO, &output) == 0 && fstat(STDERR_FILENO, &errors) == 0 &&
           output.st_dev == errors.st_dev && output.st_ino == errors.st_ino;
}

static bool finish_output(bool was_killed, GError **error)
{
    /* On a terminal, so that no signal can leave it raw. */
    if (!tty_is_raw())
        signals_release();
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
        pump_join(&pumps[fd], was_killed);
        errno = pumps[fd].error;
        if (errno && errno != EPIPE && !*error)
            fail_errno(error, "cannot write the command's output");
    }
    tty_restore();
    signals_release();
    return !*error;
}

/* What nobody asked for goes only to a terminal, so that a script's stderr is the command's. */
static void print_remarks(const json_t *result)
{
    const json_t *kept = json_object_get(result, "kept");
    if (isatty(STDERR_FILENO)) {
        print_left_out(stderr, result);
        if (json_get_flag(result, "timed_out"))
            fputs("paddock: the command timed out.\n", stderr);
        if (kept)
            fprintf(stderr, "Kept %lld file%s.\n", json_get_integer(kept, "kept"),
                    plural(json_get_integer(kept, "kept")));
    }
    print_left_out(stderr, kept);
}

json_t *join_program(Invocation *invocation, const char *operation, int *ret_status, GError **error)
{
    invocation_take_program(invocation);
    const char *type = g_getenv("TERM");
    has_terminal = tty_is_ours();
    if (has_terminal)
        json_object_update_new(invocation->params,
                               json_pack("{so sI}", "terminal", json_text(type ? type : "dumb"),
                                         "window", (json_int_t)tty_window()));
    CallHooks hooks = {.on_event = on_event,
                       .on_streams = on_streams,
                       .watch = watch_signals,
                       .on_readable = on_signal,
                       .on_slow = print_preparing};
    g_autoptr(json_t) result =
        client_call(invocation->client, operation, invocation->params, &hooks, error);
    int status = *ret_status = (int)json_get_integer(result, "exit_status");
    if (last_signal && error_is(*error, ERROR_CANCELLED)) {
        g_clear_error(error);
        tty_restore();
        *ret_status = EXIT_SIGNALLED + last_signal;
        return NULL;
    }
    bool is_cut_off = json_get_flag(result, "detached") ||
                      (last_signal && status == EXIT_SIGNALLED + last_signal);
    if (!finish_output(is_cut_off, error))
        return NULL;
    if (has_terminal && !last_signal)
        signals_blame_keyboard();
    return g_steal_pointer(&result);
}

static int run_program(Invocation *invocation, const char *operation, GError **error)
{
    json_object_set_new(invocation->params, "merge_output", json_boolean(outputs_are_one()));
    int status;
    g_autoptr(json_t) result = join_program(invocation, operation, &status, error);
    print_remarks(result);
    return status;
}

int run_run(Invocation *invocation, GError **error)
{
    return run_program(invocation, "run", error);
}

int run_exec(Invocation *invocation, GError **error)
{
    return invocation_take_workspace(invocation, error) ? run_program(invocation, "exec", error)
                                                        : EXIT_OWN_FAILURE;
}

int run_shell(Invocation *invocation, GError **error)
{
    /* --norc, since an image's own bashrc would replace the prompt that names the workspace. */
    static char *shell[] = {"sh", "-c", "command -v bash >/dev/null && exec bash --norc || exec sh",
                            NULL};
    invocation->program = shell;
    json_object_set_new(invocation->params, "is_shell", json_true());
    return run_exec(invocation, error);
}

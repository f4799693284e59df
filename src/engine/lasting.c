#include "engine/lasting.h"

#include <signal.h>

#include "base/variables.h"
#include "engine/agents.h"
#include "wire/scope.h"

#define CHUNK (32 << 10)
#define STATUS_PATIENCE_MS 2000
#define TYPING_PATIENCE_MS 60000

typedef struct {
    Process *process;
    CommandEntry entry;
    Wait limit;
    pthread_mutex_t typing; /* Guards its input. */
    /* Guards these and its control stream, which the keeper alone reads and closes. */
    pthread_mutex_t steering;
    int signal; /* The latest that it was sent. */
} Lasting;

static void lasting_free(void *data)
{
    g_autofree Lasting *lasting = data;
    process_free(lasting->process);
}

static void send_signal(Lasting *lasting, int number)
{
    LOCKED(&lasting->steering);
    lasting->signal = number;
    if (lasting->process->control >= 0)
        process_signal(lasting->process, number);
}

void lasting_signal(Feed *feed, int number, const Wait *wait)
{
    send_signal(feed->source, number);
    Wait limit = wait_within(wait, STATUS_PATIENCE_MS);
    if (number == SIGKILL)
        io_wait(feed->over, POLLIN, &limit);
}

bool lasting_resize(Feed *feed, uint32_t window, GError **error)
{
    Lasting *lasting = feed->source;
    LOCKED(&lasting->steering);
    if (!lasting->process->has_terminal)
        return fail(error, ERROR_CONFLICT, "that process has no terminal");
    if (lasting->process->control >= 0)
        process_resize(lasting->process, window);
    return true;
}

bool lasting_type(Feed *feed, const void *bytes, size_t size, bool closes, const Wait *wait,
                  GError **error)
{
    Lasting *lasting = feed->source;
    Process *process = lasting->process;
    Wait limit = wait_within(wait, TYPING_PATIENCE_MS);
    LOCKED(&lasting->typing);
    if (closes && process->has_terminal)
        return fail(error, ERROR_CONFLICT, "a terminal's input cannot be closed. Type Ctrl-D");
    if (size && process->input < 0)
        return fail(error, ERROR_CONFLICT,
                    "that process's input is closed. It is open only if `stdin` was asked for");
    if (!io_write(process->input, bytes, size, &limit))
        return errno == EPIPE ? fail(error, ERROR_CONFLICT, "that process has closed its input")
                              : fail_errno(error, "the process has not taken its input");
    if (closes)
        close_fd(&process->input);
    return true;
}

static void read_output(Feed *feed, int *fd, const char *stream, Excerpt *excerpt)
{
    guchar chunk[CHUNK];
    ssize_t got = read(*fd, chunk, sizeof chunk);
    if (got == 0 || (got < 0 && errno != EAGAIN))
        close_fd(fd);
    if (got <= 0)
        return;
    excerpt_add(excerpt, chunk, (size_t)got);
    g_autofree char *text = g_base64_encode(chunk, (size_t)got);
    feed_post(feed, "process.output", json_pack("{ss ss}", "stream", stream, "data_b64", text),
              strlen(text));
}

static bool step(Feed *feed, Outcome *outcome, GError **error)
{
    Lasting *lasting = feed->source;
    Process *process = lasting->process;
    bool has_room = feed_has_room(feed), is_running = outcome->status == STATUS_STOPPED;
    struct pollfd fds[] = {
        {has_room ? process->output : -1, POLLIN, 0},
        {has_room ? process->errors : -1, POLLIN, 0},
        {is_running ? process->control : -1, POLLIN, 0},
        {feed->moved, POLLIN, 0},
    };
    bool is_timed = is_running && !outcome->timed_out;
    if (!io_poll(fds, COUNT(fds), is_timed ? &lasting->limit : &(Wait){NO_DEADLINE, feed->stop})) {
        if (errno != ETIMEDOUT)
            return fail(error, ERROR_CONFLICT,
                        "the process was ended, with its workspace or its starter's access");
        outcome->timed_out = true;
        send_signal(lasting, SIGKILL);
    }
    if (fds[0].revents)
        read_output(feed, &process->output, process->has_terminal ? "terminal" : "stdout",
                    &outcome->output);
    if (fds[1].revents)
        read_output(feed, &process->errors, "stderr", &outcome->errors);
    Wait wait = wait_for(STATUS_PATIENCE_MS, -1);
    return !fds[2].revents || process_wait(process, &wait, &outcome->status, error);
}

/* Closing the control stream kills it if it is still running. Returns the signal that ended it. */
static int let_go(Lasting *lasting, int status)
{
    Process *process = lasting->process;
    close_fd(&process->output);
    close_fd(&process->errors);
    LOCKED(&lasting->steering);
    close_fd(&process->control);
    return status == 128 + lasting->signal ? lasting->signal : 0;
}

static void keep(void *data)
{
    g_autoptr(Feed) feed = data;
    Lasting *lasting = feed->source;
    Process *process = lasting->process;
    Outcome outcome = {STATUS_STOPPED};
    GError *error = NULL;
    while (outcome.status == STATUS_STOPPED || process->output >= 0 || process->errors >= 0)
        if (!step(feed, &outcome, &error))
            break;
    int number = let_go(lasting, outcome.status);
    if (outcome.timed_out)
        outcome.status = STATUS_TIMED_OUT;
    command_log_end(&lasting->entry, &outcome, !error);
    feed_end(feed,
             error ? NULL
                   : json_pack("{si sb so?}", "exit_status", outcome.status, "timed_out",
                               outcome.timed_out, "signal", number ? json_integer(number) : NULL),
             error);
    LOCKED(&lasting->typing);
    close_fd(&process->input);
}

static Process *spawn(Box *box, const Caller *caller, const LastingSpec *spec, guint32 *ret_pid,
                      GError **error)
{
    const Command *command = &spec->command;
    g_auto(GStrv) environment = g_strdupv(box->environment);
    /* A shell believes this, and so does not give away a link on the way there. */
    variable_set(&environment, "PWD", spec->folder);
    variables_merge(&environment, command->variables);
    if (command->terminal)
        environment = g_environ_setenv(environment, "TERM", command->terminal, FALSE);
    bool has_terminal = command->terminal != NULL;
    ProcessSpec wanted = {spec->folder, command->argv, (const char *const *)environment,
                          has_terminal, has_terminal,  command->window,
                          true};
    g_autoptr(Process) process = agents_send_program(box, command->argv[0], caller, error)
                                     ? process_start(box->sandbox, &wanted, error)
                                     : NULL;
    if (!process || !process_await_pid(process, &caller->wait, ret_pid, error))
        return NULL;
    if (!spec->takes_input && !has_terminal)
        close_fd(&process->input);
    return g_steal_pointer(&process);
}

static json_t *describe(const LastingSpec *spec, guint32 pid)
{
    const Command *command = &spec->command;
    return json_pack("{so sI ss? so so so ss?}", "id", json_sprintf("%u", pid), "pid",
                     (json_int_t)pid, "tag", spec->tag, "argv", json_bytes_list(command->argv),
                     "env", json_bytes_list(command->variables), "cwd", json_text(spec->folder),
                     "terminal", command->terminal);
}

Feed *lasting_start(const Lease *lease, const Caller *caller, const LastingSpec *spec,
                    Follower **ret_follower, GError **error)
{
    Workspace *workspace = lease->workspace;
    g_autoptr(Feed) feed = feed_new(FEED_PROCESS, workspace, caller, error);
    guint32 pid = 0;
    Process *process = feed ? spawn(lease->box, caller, spec, &pid, error) : NULL;
    if (!process) {
        if (feed)
            feed_close(feed);
        return NULL;
    }
    gint64 timeout_ms = spec->command.timeout_ms;
    Lasting lasting = {process,
                       command_log_start(workspace->engine->store, workspace->id,
                                         spec->command.argv, NULL, caller->person_id),
                       {timeout_ms ? now_ms() + timeout_ms : NO_DEADLINE, feed->stop}};
    feed->source = g_memdup2(&lasting, sizeof lasting);
    feed->free_source = lasting_free;
    if (ret_follower)
        *ret_follower = feed_join(feed);
    feed_launch(feed, describe(spec, pid), keep);
    return g_steal_pointer(&feed);
}

#include "engine/command.h"

#include <signal.h>
#include <sys/ioctl.h>

#include "base/ids.h"
#include "base/variables.h"
#include "engine/agents.h"
#include "store/teams.h"
#include "wire/bulk.h"
#include "wire/scope.h"

#define LAST_OUTPUT_MS 1000
#define KILL_PATIENCE_MS 10000
#define FRESH_MS 2

/* Outputs pass through the engine only so that their head and tail can be logged. */
typedef struct {
    int from, to;
    Excerpt *excerpt;
    guint64 *allowance; /* Bytes that may still pass. */
    bool has_cut, is_wide;
    size_t size, sent;
    char data[64 << 10];
} Copier;

static void copier_close(Copier *copier)
{
    close_fd(&copier->from);
    close_fd(&copier->to);
}

static struct pollfd copier_wants(const Copier *copier)
{
    bool is_holding = copier->sent < copier->size;
    return (struct pollfd){is_holding ? copier->to : copier->from, is_holding ? POLLOUT : POLLIN,
                           0};
}

/* The middle of a large stream goes by unread. Any byte may be the last, so this leaves a tail's
 * worth in the pipe, and returns how much the caller is to read at once. */
static size_t copier_skip(Copier *copier)
{
    int waiting = 0;
    if (copier->excerpt->total < BULK_AFTER || ioctl(copier->from, FIONREAD, &waiting) < 0)
        return sizeof copier->data;
    if (!copier->is_wide) {
        bulk_widen(copier->from);
        bulk_widen(copier->to);
        copier->is_wide = true;
    }
    size_t passing = MIN((size_t)waiting, *copier->allowance);
    if (passing <= EXCERPT_PART)
        return sizeof copier->data;
    ssize_t moved =
        splice(copier->from, NULL, copier->to, NULL, passing - EXCERPT_PART, SPLICE_F_NONBLOCK);
    copier->excerpt->total += (size_t)MAX(moved, 0);
    *copier->allowance -= (size_t)MAX(moved, 0);
    return EXCERPT_PART;
}

/* Closing both ends passes an end of file one way, and a broken pipe the other. */
static void copier_step(Copier *copier)
{
    ssize_t moved = 1;
    if (copier->sent == copier->size) {
        moved = read(copier->from, copier->data, copier_skip(copier));
        copier->sent = 0;
        copier->size = MIN((guint64)MAX(moved, 0), *copier->allowance);
        copier->has_cut |= moved > (ssize_t)copier->size;
        *copier->allowance -= copier->size;
        excerpt_add(copier->excerpt, copier->data, copier->size);
    }
    if (moved > 0) {
        moved = write(copier->to, copier->data + copier->sent, copier->size - copier->sent);
        copier->sent += moved > 0 ? (size_t)moved : 0;
    }
    if (moved == 0 || (moved < 0 && errno != EAGAIN))
        copier_close(copier);
}

typedef struct {
    Process *process;
    Copier copiers[2];
    JournalReader *journal;
    guint64 allowance;
    Wait limit;
    gint64 deadline; /* Its own. */
    int signal;      /* The latest from the caller. */
    bool has_ended;
    gint64 exited_at; /* Or 0. */
} Running;

static void running_free(Running *running)
{
    process_free(running->process);
    journal_reader_free(running->journal);
    copier_close(&running->copiers[0]);
    copier_close(&running->copiers[1]);
    g_free(running);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Running, running_free)

static bool offer_streams(Running *running, const Caller *caller)
{
    auto_frame Frame streams = {.stream_count = 1,
                                .streams = {{STREAM_WRITE, steal_fd(&running->process->input)}}};
    for (size_t i = 0; i < COUNT(running->copiers); i++)
        if (running->copiers[i].from >= 0 &&
            !frame_add_stream(&streams, STREAM_READ, &running->copiers[i].to))
            return false;
    return caller->send_streams(caller, &streams);
}

static void on_deadline(Running *running, Outcome *outcome)
{
    running->limit = wait_for(KILL_PATIENCE_MS, -1);
    /* A guest need not obey. */
    running->has_ended |= outcome->timed_out;
    if (running->has_ended) {
        copier_close(&running->copiers[0]);
        copier_close(&running->copiers[1]);
    } else {
        outcome->timed_out = true;
        process_signal(running->process, SIGKILL);
    }
}

void command_pass_journal(JournalReader *journal, const Caller *caller)
{
    g_autoptr(json_t) events = journal_take(journal);
    for (size_t i = 0; i < json_array_size(events); i++)
        caller->send_event(caller, json_array_get(events, i));
}

static bool on_exit_status(Running *running, const Caller *caller, Outcome *outcome, GError **error)
{
    Wait wait = wait_for(LAST_OUTPUT_MS, -1);
    if (!process_wait(running->process, &wait, &outcome->status, error))
        return false;
    if (outcome->status == STATUS_STOPPED) {
        caller_tell(caller, "", "command.stopped", json_object());
        return true;
    }
    running->has_ended = true;
    running->exited_at = now_ms();
    /* Whoever killed it does not want to wait for a reader that has stalled. */
    bool was_killed = running->signal && outcome->status == 128 + running->signal;
    running->limit = was_killed ? wait_for(LAST_OUTPUT_MS, -1) : wait_forever;
    return true;
}

static bool on_signal(Running *running, const Caller *caller, GError **error)
{
    int number = caller->take_signal(caller);
    if (number == SIGWINCH) {
        process_resize(running->process, caller->window);
        return true;
    }
    if (number != SIGSTOP && number != SIGCONT) {
        running->signal = number;
        if (number < 0 || running->has_ended)
            return fail(error, ERROR_CANCELLED, "interrupted");
    }
    process_signal(running->process, number);
    return true;
}

static bool step(Running *running, const Caller *caller, Outcome *outcome, GError **error)
{
    struct pollfd fds[] = {
        copier_wants(&running->copiers[0]),
        copier_wants(&running->copiers[1]),
        {running->has_ended ? -1 : running->process->control, POLLIN, 0},
        {caller->wait.cancel_fd, POLLIN, 0},
        {running->journal->flag, POLLIN, 0},
    };
    /* After its end a slow reader may take its time, but a guest may not. */
    bool awaits_guest = running->limit.deadline == NO_DEADLINE && fds[0].events == POLLIN &&
                        fds[1].events == POLLIN;
    Wait limit = awaits_guest ? (Wait){MAX(running->deadline, now_ms() + KILL_PATIENCE_MS), -1}
                              : running->limit;
    if (!io_poll(fds, COUNT(fds), &limit)) {
        if (errno != ETIMEDOUT)
            return fail_errno(error, "waiting for the command");
        outcome->timed_out |= awaits_guest;
        on_deadline(running, outcome);
    }
    for (size_t i = 0; i < COUNT(running->copiers); i++)
        if (fds[i].revents)
            copier_step(&running->copiers[i]);
    if (!outcome->limit && (running->copiers[0].has_cut || running->copiers[1].has_cut)) {
        outcome->limit = "output";
        process_signal(running->process, SIGKILL);
    }
    if (fds[4].revents)
        command_pass_journal(running->journal, caller);
    if (fds[2].revents)
        return on_exit_status(running, caller, outcome, error);
    return !fds[3].revents || on_signal(running, caller, error);
}

Process *command_start(const Box *box, const Command *command, GError **error)
{
    g_auto(GStrv) environment = g_strdupv(box->environment);
    variables_merge(&environment, command->variables);
    if (command->terminal)
        environment = g_environ_setenv(environment, "TERM", command->terminal, FALSE);
    ProcessSpec spec = {box->directory,
                        command->argv,
                        (const char *const *)environment,
                        command->merges_output,
                        command->terminal != NULL,
                        command->window};
    return process_start(box->sandbox, &spec, error);
}

void command_note_limits(LimitsReached before, LimitsReached after, Outcome *outcome)
{
    if (!outcome->limit)
        outcome->limit = after.memory > before.memory ? "memory"
                         : after.disk > before.disk   ? "disk"
                                                      : NULL;
}

static void conclude(const Box *box, const Command *command, Outcome *outcome)
{
    if (outcome->timed_out)
        outcome->status = STATUS_TIMED_OUT;
    if (outcome->limit) {
        /* It may have ended by itself, but what was passed on is not all that it said. */
        outcome->status = 128 + SIGKILL;
        journal_add_limit(box->journal, "output", command->output_max);
    }
}

bool command_run(Box *box, const Caller *caller, const Command *command, Outcome *outcome,
                 GError **error)
{
    if (!agents_send_program(box, command->argv[0], caller, error))
        return false;
    LimitsReached before = ward_record(box->ward);
    g_autoptr(Running) running = g_new0(Running, 1);
    running->journal = journal_read(box->journal);
    running->allowance = command->output_max ? command->output_max : G_MAXUINT64;
    running->limit = command->timeout_ms ? wait_for(command->timeout_ms, -1) : wait_forever;
    running->deadline = running->limit.deadline;
    Process *process = running->process = command_start(box, command, error);
    for (size_t i = 0; i < COUNT(running->copiers); i++) {
        Copier *copier = &running->copiers[i];
        copier->from = process ? steal_fd(i ? &process->errors : &process->output) : -1;
        copier->allowance = &running->allowance;
        copier->to = -1;
        copier->excerpt = i ? &outcome->errors : &outcome->output;
    }
    if (!process)
        return false;
    if (!offer_streams(running, caller))
        return fail_errno(error, "cannot pass the command's streams");
    while (!running->has_ended || running->copiers[0].from >= 0 || running->copiers[1].from >= 0)
        if (!step(running, caller, outcome, error))
            return false;
    conclude(box, command, outcome);
    /* A child that kept the output open may have been killed since the exit. */
    bool is_fresh = now_ms() - running->exited_at < FRESH_MS;
    command_note_limits(before, ward_check_after(box->ward, is_fresh ? process : NULL), outcome);
    command_pass_journal(running->journal, caller);
    return true;
}

static void log_entry(const CommandEntry *entry, const char *kind, json_t *details)
{
    json_object_set_new(details, "command_id", json_string(entry->id));
    json_object_set_new(details, "role", json_text(entry->role));
    g_autoptr(json_t) message = event_status_message(kind, details);
    if (entry->workspace_id)
        events_append(entry->store, entry->workspace_id, EVENT_STATUS, entry->workspace_id,
                      json_incref(message), NULL);
}

CommandEntry command_log_start(Store *store, const char *workspace_id, const char *const *argv,
                               const char *role, const char *person_id)
{
    CommandEntry entry = {store, workspace_id, role, id_new(), now_ms()};
    g_autofree char *user = person_id ? store_person_name(store, person_id) : NULL;
    log_entry(&entry, "command.started",
              json_pack("{so ss?}", "argv", json_bytes_list(argv), "user", user));
    return entry;
}

void command_log_end(CommandEntry *entry, const Outcome *outcome, bool ran)
{
    g_autofree char *output = excerpt_text(&outcome->output);
    g_autofree char *errors = excerpt_text(&outcome->errors);
    log_entry(entry, "command.ended",
              json_pack("{so sb ss? sI ss ss}", "exit_status",
                        ran ? json_integer(outcome->status) : json_null(), "timed_out",
                        outcome->timed_out, "limit", outcome->limit, "duration_ms",
                        (json_int_t)(now_ms() - entry->started), "stdout", output, "stderr",
                        errors));
    g_free(entry->id);
}

bool command_run_logged(const Lease *lease, const Caller *caller, const Command *command,
                        Outcome *outcome, GError **error)
{
    CommandEntry entry = command_log_start(lease->workspace->engine->store, lease->workspace->id,
                                           command->logged ? command->logged : command->argv, NULL,
                                           caller->person_id);
    bool ran = command_run(lease->box, caller, command, outcome, error);
    command_log_end(&entry, outcome, ran);
    return ran;
}

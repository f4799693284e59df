#include "engine/shell.h"

#include <signal.h>

#include "base/string_sets.h"
#include "wire/scope.h"

#define CHUNK (16 << 10)
/* A slow viewer holds the program back, so that it misses nothing and Ctrl-C shows soon. */
#define LEAD_MAX ((guint64)64 << 10)
#define STATUS_PATIENCE_MS 2000
#define KEPT_AFTER_END_MS ((gint64)10 * 60 * 1000)

static void shell_clear(void *data)
{
    Shell *shell = data;
    workspace_unref(shell->workspace);
    g_free(shell->person_id);
    process_free(shell->process);
    g_hash_table_unref(shell->tokens);
    close(shell->stop);
    close(shell->moved);
    g_free(shell->ticket);
    g_clear_error(&shell->error);
}

void shell_unref(Shell *shell)
{
    if (shell)
        g_atomic_rc_box_release_full(shell, shell_clear);
}

bool shell_has_ended(Shell *shell)
{
    LOCKED(&shell->lock);
    return shell->has_ended;
}

bool shell_has_ticket(Shell *shell, const char *ticket)
{
    LOCKED(&shell->lock);
    return g_strcmp0(shell->ticket, ticket) == 0;
}

static bool is_held_back(const Shell *shell)
{
    return shell->viewer && shell->scrollback.end - shell->viewer->at >= LEAD_MAX;
}

static bool has_room(Shell *shell)
{
    LOCKED(&shell->lock);
    flag_lower(shell->moved);
    return !is_held_back(shell);
}

static void wake_viewer(const Shell *shell)
{
    if (shell->viewer)
        flag_raise(shell->viewer->wake);
}

/* The read is under the lock, since a viewer may have joined far back while this thread slept. */
static void read_output(Shell *shell, Excerpt *excerpt)
{
    char chunk[CHUNK];
    LOCKED(&shell->lock);
    if (is_held_back(shell))
        return;
    ssize_t got = read(shell->process->output, chunk, sizeof chunk);
    if (got == 0 || (got < 0 && errno != EAGAIN))
        close_fd(&shell->process->output);
    excerpt_add(excerpt, chunk, (size_t)MAX(got, 0));
    scrollback_add(&shell->scrollback, chunk, (size_t)MAX(got, 0));
    wake_viewer(shell);
}

/* Nobody could continue a shell that has suspended itself. But with no viewer the stop may be the
 * sandbox's freezing, so that waits for the next to join. */
static void continue_if_viewed(Shell *shell)
{
    LOCKED(&shell->lock);
    if (shell->viewer)
        process_signal(shell->process, SIGCONT);
}

static bool follow(Shell *shell, Outcome *outcome, GError **error)
{
    Process *process = shell->process;
    outcome->status = STATUS_STOPPED;
    while (outcome->status == STATUS_STOPPED || process->output >= 0) {
        struct pollfd fds[] = {
            {has_room(shell) ? process->output : -1, POLLIN, 0},
            {outcome->status == STATUS_STOPPED ? process->control : -1, POLLIN, 0},
            {shell->moved, POLLIN, 0},
        };
        if (!io_poll(fds, COUNT(fds), &(Wait){NO_DEADLINE, shell->stop}))
            return fail(error, ERROR_CONFLICT, "the shell was closed");
        if (fds[0].revents)
            read_output(shell, &outcome->output);
        if (!fds[1].revents)
            continue;
        Wait wait = wait_for(STATUS_PATIENCE_MS, -1);
        if (!process_wait(process, &wait, &outcome->status, NULL))
            return fail(error, ERROR_FAILED, "the shell has ended with its sandbox");
        if (outcome->status == STATUS_STOPPED)
            continue_if_viewed(shell);
    }
    return true;
}

static void end(Shell *shell, int status, GError *error)
{
    LOCKED(&shell->lock);
    if (error)
        process_signal(shell->process, SIGKILL);
    shell->has_ended = true;
    shell->status = status;
    shell->error = error;
    wake_viewer(shell);
}

typedef struct {
    Shell *shell;
    CommandEntry entry;
} Keeping;

static void keep(void *data)
{
    g_autofree Keeping *keeping = data;
    g_autoptr(Shell) shell = keeping->shell;
    Engine *engine = shell->workspace->engine;
    Outcome outcome = {0};
    GError *error = NULL;
    bool ran = follow(shell, &outcome, &error);
    command_log_end(&keeping->entry, &outcome, ran);
    end(shell, outcome.status, error);
    io_wait(shell->stop, POLLIN, &(Wait){now_ms() + KEPT_AFTER_END_MS, -1});
    LOCKED(&engine->lock);
    g_queue_remove(&engine->shells, shell);
}

static bool is_of(const Shell *shell, const char *workspace_id, const char *person_id)
{
    return (!workspace_id || g_str_equal(workspace_id, shell->workspace->id)) &&
           (!person_id || g_str_equal(person_id, shell->person_id));
}

Shell *shell_find(Engine *engine, const char *workspace_id, const char *person_id)
{
    LOCKED(&engine->lock);
    for (const GList *each = engine->shells.head; each; each = each->next) {
        Shell *shell = each->data;
        if (is_of(shell, workspace_id, person_id) && !flag_is_raised(shell->stop))
            return g_atomic_rc_box_acquire(shell);
    }
    return NULL;
}

void shells_close(Engine *engine, const char *workspace_id, const char *person_id)
{
    LOCKED(&engine->lock);
    for (const GList *each = engine->shells.head; each; each = each->next)
        if (is_of(each->data, workspace_id, person_id))
            flag_raise(((Shell *)each->data)->stop);
}

void shell_note_token(Shell *shell, const Caller *caller)
{
    LOCKED(&shell->workspace->engine->lock);
    if (caller->token_id)
        g_hash_table_add(shell->tokens, g_strdup(caller->token_id));
}

void shells_close_for_token(Engine *engine, const char *token_id)
{
    LOCKED(&engine->lock);
    for (const GList *each = engine->shells.head; each; each = each->next)
        if (g_hash_table_contains(((Shell *)each->data)->tokens, token_id))
            flag_raise(((Shell *)each->data)->stop);
}

static Shell *start(const Lease *lease, const Caller *caller, const Command *command,
                    GError **error)
{
    Engine *engine = lease->workspace->engine;
    Process *process = command_start(lease->box, command, error);
    if (!process)
        return NULL;
    Shell *shell = g_atomic_rc_box_new0(Shell);
    shell->workspace = workspace_ref(lease->workspace);
    shell->person_id = g_strdup(caller->person_id);
    shell->process = process;
    shell->tokens = string_set_new();
    shell->stop = flag_new();
    shell->moved = flag_new();
    Keeping keeping = {g_atomic_rc_box_acquire(shell),
                       command_log_start(engine->store, shell->workspace->id, command->argv, NULL,
                                         caller->person_id)};
    LOCKED(&engine->lock);
    g_queue_push_tail(&engine->shells, shell);
    workers_start(&engine->background, keep, g_memdup2(&keeping, sizeof keeping));
    return shell;
}

Shell *shell_open(const Lease *lease, const Caller *caller, const Command *command, GError **error)
{
    Workspace *workspace = lease->workspace;
    LOCKED(&workspace->lock);
    g_autoptr(Shell) former = shell_find(workspace->engine, workspace->id, caller->person_id);
    if (former && !shell_has_ended(former))
        return g_steal_pointer(&former);
    shells_close(workspace->engine, workspace->id, caller->person_id);
    return start(lease, caller, command, error);
}

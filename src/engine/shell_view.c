#include "engine/shell_view.h"

#include <signal.h>

#include "base/ids.h"
#include "wire/scope.h"

/* Enough to empty a pipe. */
#define LAST_READS_MAX 8

typedef struct {
    Shell *shell;
    const Caller *caller;
    Viewer viewer;
    JournalReader *journal;
    int keyboard, screen;
    size_t size, sent;
    char keys[16 << 10];
} Viewing;

static void viewing_clear(Viewing *viewing)
{
    Shell *shell = viewing->shell;
    if (viewing->journal)
        journal_reader_free(viewing->journal);
    LOCKED(&shell->lock);
    if (shell->viewer == &viewing->viewer)
        shell->viewer = NULL;
    flag_raise(shell->moved);
    close(viewing->viewer.wake);
    close_fd(&viewing->keyboard);
    close_fd(&viewing->screen);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Viewing, viewing_clear)

static bool fail_as_moved(GError **error)
{
    return fail(error, ERROR_CONFLICT, "the shell has moved to another window");
}

static bool check_resumes(const Shell *shell, const Joining *joining, GError **error)
{
    if (g_strcmp0(joining->ticket, shell->ticket) != 0)
        return fail_as_moved(error);
    return joining->after <= shell->seen ||
           fail(error, ERROR_INVALID, "\"after\" is beyond all that the shell has shown");
}

/* Returns the details of "shell.joined". They stay true, because whoever is no longer the viewer
 * can type nothing more. */
static json_t *take_over(Viewing *viewing, const Joining *joining, GError **error)
{
    Shell *shell = viewing->shell;
    LOCKED(&shell->lock);
    if (joining->ticket && !check_resumes(shell, joining, error))
        return NULL;
    if (!joining->ticket) {
        g_free(shell->ticket);
        shell->ticket = id_new();
        shell->typed = 0;
    }
    if (shell->viewer)
        flag_raise(shell->viewer->wake);
    shell->viewer = &viewing->viewer;
    flag_raise(shell->moved);
    if (joining->window)
        process_resize(shell->process, joining->window);
    if (viewing->journal)
        process_signal(shell->process, SIGCONT);

    guint64 wanted = joining->ticket ? joining->after : 0;
    guint64 from = viewing->viewer.at = MAX(wanted, shell->scrollback.start);
    g_autoptr(GString) modes = g_string_new(NULL);
    if (from > wanted)
        screen_append_entry(&shell->scrollback.screen, modes);
    shell->seen = MAX(shell->seen, from);
    return json_pack("{ss sI sI sI ss}", "ticket", shell->ticket, "from", (json_int_t)from, "seen",
                     (json_int_t)shell->seen, "typed", (json_int_t)shell->typed, "modes",
                     modes->str);
}

/* The event says that they may type, so the keyboard is there first. */
static bool greet(Viewing *viewing, json_t *details)
{
    const Caller *caller = viewing->caller;
    g_autoptr(json_t) event =
        event_new(EVENT_STATUS, "", event_status_message("shell.joined", details));
    auto_frame Frame streams = {0};
    return frame_add_stream(&streams, STREAM_WRITE, &viewing->keyboard) &&
           frame_add_stream(&streams, STREAM_READ, &viewing->screen) &&
           caller->send_streams(caller, &streams) && caller->send_event(caller, event);
}

static bool show(Viewing *viewing)
{
    Shell *shell = viewing->shell;
    size_t size;
    const char *unseen = scrollback_at(&shell->scrollback, viewing->viewer.at, &size);
    ssize_t put = size ? write(viewing->screen, unseen, size) : 0;
    if (put > 0) {
        viewing->viewer.at += (guint64)put;
        shell->seen = MAX(shell->seen, viewing->viewer.at);
        flag_raise(shell->moved);
    }
    return put >= 0 || errno == EAGAIN;
}

static void type(Viewing *viewing)
{
    Shell *shell = viewing->shell;
    size_t size = viewing->size - viewing->sent;
    ssize_t put = size ? write(shell->process->input, viewing->keys + viewing->sent, size) : 0;
    /* What a shell that is ending will not read counts as typed. */
    size_t taken = put >= 0 ? (size_t)put : errno == EAGAIN ? 0 : size;
    viewing->sent += taken;
    shell->typed += taken;
}

typedef enum { FAILED, CAUGHT_UP, BEHIND, OVER } Standing;

/* Never blocks. */
static Standing exchange(Viewing *viewing, GError **error)
{
    Shell *shell = viewing->shell;
    LOCKED(&shell->lock);
    flag_lower(viewing->viewer.wake);
    if (shell->viewer != &viewing->viewer) {
        fail_as_moved(error);
        return FAILED;
    }
    if (!show(viewing)) {
        fail(error, ERROR_CANCELLED, "interrupted");
        return FAILED;
    }
    type(viewing);
    if (viewing->viewer.at < shell->scrollback.end)
        return BEHIND;
    return shell->has_ended ? OVER : CAUGHT_UP;
}

static void read_keys(Viewing *viewing)
{
    ssize_t got = read(viewing->keyboard, viewing->keys, sizeof viewing->keys);
    viewing->sent = 0;
    viewing->size = (size_t)MAX(got, 0);
    if (got == 0 || (got < 0 && errno != EAGAIN))
        close_fd(&viewing->keyboard);
}

/* One who types and leaves may not come back to send it again. */
static void type_last_keys(Viewing *viewing)
{
    LOCKED(&viewing->shell->lock);
    for (int i = 0; i < LAST_READS_MAX && viewing->shell->viewer == &viewing->viewer; i++) {
        if (viewing->sent == viewing->size)
            read_keys(viewing);
        type(viewing);
    }
}

static bool pass_signal(const Viewing *viewing, GError **error)
{
    const Caller *caller = viewing->caller;
    int number = caller->take_signal(caller);
    if (number < 0)
        return fail(error, ERROR_CANCELLED, "interrupted");
    LOCKED(&viewing->shell->lock);
    if (viewing->shell->viewer != &viewing->viewer)
        return fail_as_moved(error);
    if (number == SIGWINCH)
        process_resize(viewing->shell->process, caller->window);
    else
        process_signal(viewing->shell->process, number);
    return true;
}

static bool await(Viewing *viewing, bool is_behind, GError **error)
{
    bool is_typing = viewing->sent < viewing->size;
    struct pollfd fds[] = {
        {is_typing ? -1 : viewing->keyboard, POLLIN, 0},
        {viewing->journal ? viewing->journal->flag : -1, POLLIN, 0},
        {viewing->caller->wait.cancel_fd, POLLIN, 0},
        {is_typing ? viewing->shell->process->input : -1, POLLOUT, 0},
        {is_behind ? viewing->screen : -1, POLLOUT, 0},
        {viewing->viewer.wake, POLLIN, 0},
    };
    io_poll(fds, COUNT(fds), &wait_forever);
    if (fds[0].revents)
        read_keys(viewing);
    if (fds[1].revents)
        command_pass_journal(viewing->journal, viewing->caller);
    return !fds[2].revents || pass_signal(viewing, error);
}

bool shell_view(Shell *shell, const Lease *lease, const Caller *caller, const Joining *joining,
                int *ret_status, GError **error)
{
    g_auto(Viewing) viewing = {shell,
                               caller,
                               {.wake = flag_new()},
                               lease ? journal_read(lease->box->journal) : NULL,
                               .keyboard = -1,
                               .screen = -1};
    shell_note_token(shell, caller);
    json_t *details = take_over(&viewing, joining, error);
    if (!details)
        return false;
    if (!greet(&viewing, details))
        return fail_errno(error, "cannot pass the shell's streams");
    for (Standing progress; (progress = exchange(&viewing, error)) != OVER;)
        if (progress == FAILED || !await(&viewing, progress == BEHIND, error)) {
            type_last_keys(&viewing);
            return false;
        }
    /* Neither changes once it has ended. */
    if (shell->error)
        g_propagate_error(error, g_error_copy(shell->error));
    else
        *ret_status = shell->status;
    return !shell->error;
}

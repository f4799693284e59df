#include "engine/console.h"

#include <fcntl.h>
#include <signal.h>

#include "base/threads.h"
#include "engine/screen.h"
#include "wire/scope.h"

#define CHUNK (16 << 10)
#define EXIT_GRACE_MS 2000
#define FAREWELL_MS 500
/* A program must see the one size before it is given the other, and a busy one may be slow to. That
 * much output shows that it is drawing. */
#define REDRAW_PATIENCE_MS 5000
#define REDRAW_BYTES 512
#define REDRAW_MS 150

typedef struct {
    int keyboard, screen;
    int dropped; /* A flag. Its own thread has a copy, and raises that to leave. */
} Viewer;

#define NO_VIEWER ((Viewer){-1, -1, -1})

struct Console {
    char *type;
    char **arguments;
    int changed; /* A flag, for the next two. */

    pthread_mutex_t lock;
    Viewer joining;
    uint32_t window;
};

static void viewer_close(Viewer *viewer)
{
    close_fd(&viewer->keyboard);
    close_fd(&viewer->screen);
    close_fd(&viewer->dropped);
}

Console *console_new(const ConsoleRequest *request)
{
    Console *console = g_new(Console, 1);
    *console = (Console){g_strdup(request->type),
                         request->arguments ? g_strdupv(request->arguments) : g_new0(char *, 1),
                         flag_new(), .joining = NO_VIEWER, .window = request->window};
    return console;
}

void console_free(Console *console)
{
    if (!console)
        return;
    g_free(console->type);
    g_strfreev(console->arguments);
    close(console->changed);
    viewer_close(&console->joining);
    g_free(console);
}

const char *const *console_arguments(const Console *console)
{
    return (const char *const *)console->arguments;
}

typedef struct {
    Console *console;
    Process *process;
    Viewer viewer;
    Screen screen;
    GString *typed, *shown; /* On their way in, and out. */
    bool has_printed;
    size_t printed_since_join;
    uint32_t window;
    gint64 redraw_at, kill_at;
} Hosting;

static void drop_viewer(Hosting *hosting, bool goes_on)
{
    Viewer *viewer = &hosting->viewer;
    if (viewer->dropped < 0)
        return;
    Wait wait = wait_for(FAREWELL_MS, -1);
    if (goes_on)
        screen_append_exit(&hosting->screen, hosting->shown);
    io_write(viewer->screen, hosting->shown->str, hosting->shown->len, &wait);
    g_string_truncate(hosting->shown, 0);
    if (goes_on)
        flag_raise(viewer->dropped);
    viewer_close(viewer);
}

static Viewer take_change(Console *console, uint32_t *ret_window)
{
    LOCKED(&console->lock);
    Viewer joining = console->joining;
    console->joining = NO_VIEWER;
    *ret_window = console->window;
    flag_lower(console->changed);
    return joining;
}

static void on_change(Hosting *hosting)
{
    Viewer joining = take_change(hosting->console, &hosting->window);
    if (joining.dropped >= 0) {
        drop_viewer(hosting, true);
        hosting->viewer = joining;
    }
    /* A change of size is the one way to have any program draw all of itself again. */
    bool redraws = joining.dropped >= 0 && hosting->has_printed;
    if (redraws) {
        screen_append_entry(&hosting->screen, hosting->shown);
        hosting->printed_since_join = 0;
        hosting->redraw_at = now_ms() + REDRAW_PATIENCE_MS;
    }
    /* A client gives its size again as soon as it has joined, which must not undo that. */
    bool is_narrowed = hosting->redraw_at != NO_DEADLINE && (hosting->window & 0xffff) > 1;
    process_resize(hosting->process, hosting->window - is_narrowed);
}

/* Both return false at the end of the stream. */
static bool read_into(int fd, GString *pending)
{
    char chunk[CHUNK];
    ssize_t got = read(fd, chunk, sizeof chunk);
    g_string_append_len(pending, chunk, MAX(got, 0));
    return got > 0 || (got < 0 && errno == EAGAIN);
}

static bool write_from(int fd, GString *pending)
{
    ssize_t put = write(fd, pending->str, pending->len);
    bool is_open = put > 0 || errno == EAGAIN;
    g_string_erase(pending, 0, is_open ? MAX(put, 0) : -1);
    return is_open;
}

static void move_output(Hosting *hosting)
{
    if (!hosting->shown->len) {
        if (!read_into(hosting->process->output, hosting->shown))
            close_fd(&hosting->process->output);
        hosting->has_printed = true;
        hosting->printed_since_join += hosting->shown->len;
        if (hosting->redraw_at != NO_DEADLINE && hosting->printed_since_join >= REDRAW_BYTES)
            hosting->redraw_at = MIN(hosting->redraw_at, now_ms() + REDRAW_MS);
        screen_feed(&hosting->screen, hosting->shown->str, hosting->shown->len);
    }
    if (hosting->shown->len && !write_from(hosting->viewer.screen, hosting->shown))
        drop_viewer(hosting, true);
}

static void move_input(Hosting *hosting)
{
    if (hosting->typed->len)
        write_from(hosting->process->input, hosting->typed);
    else if (!read_into(hosting->viewer.keyboard, hosting->typed))
        drop_viewer(hosting, true);
}

static void on_time(Hosting *hosting)
{
    if (now_ms() >= hosting->redraw_at) {
        hosting->redraw_at = NO_DEADLINE;
        process_resize(hosting->process, hosting->window);
    }
    if (now_ms() >= hosting->kill_at) {
        hosting->kill_at = now_ms() + EXIT_GRACE_MS;
        process_signal(hosting->process, SIGKILL);
        drop_viewer(hosting, false);
    }
}

/* Returns whether the process has news. */
static bool step(Hosting *hosting, int stop, bool has_ended)
{
    Process *process = hosting->process;
    const Viewer *viewer = &hosting->viewer;
    struct pollfd fds[] = {
        {hosting->console->changed, POLLIN, 0},
        hosting->shown->len ? (struct pollfd){viewer->screen, POLLOUT, 0}
                            : (struct pollfd){process->output, POLLIN, 0},
        hosting->typed->len ? (struct pollfd){process->input, POLLOUT, 0}
                            : (struct pollfd){viewer->keyboard, POLLIN, 0},
        {hosting->kill_at == NO_DEADLINE ? stop : -1, POLLIN, 0},
        {has_ended ? -1 : process->control, POLLIN, 0},
        {viewer->dropped, POLLIN, 0},
    };
    io_poll(fds, COUNT(fds), &(Wait){MIN(hosting->redraw_at, hosting->kill_at), -1});
    if (fds[5].revents)
        drop_viewer(hosting, true);
    if (fds[0].revents)
        on_change(hosting);
    if (fds[1].revents)
        move_output(hosting);
    if (fds[2].revents)
        move_input(hosting);
    if (fds[3].revents) {
        process_signal(process, SIGTERM);
        hosting->kill_at = now_ms() + EXIT_GRACE_MS;
    }
    on_time(hosting);
    return fds[4].revents;
}

static bool host(Hosting *hosting, int stop, int *ret_status, GError **error)
{
    Process *process = hosting->process;
    for (*ret_status = STATUS_STOPPED; *ret_status == STATUS_STOPPED;) {
        if (!step(hosting, stop, false))
            continue;
        Wait wait = wait_for(EXIT_GRACE_MS, -1);
        if (!process_wait(process, &wait, ret_status, error))
            return false;
        /* Ctrl-Z gives the person their shell back, and the agent works on. */
        if (*ret_status == STATUS_STOPPED) {
            drop_viewer(hosting, true);
            process_signal(process, SIGCONT);
        }
    }
    gint64 limit = hosting->kill_at = now_ms() + EXIT_GRACE_MS;
    while (process->output >= 0 && now_ms() < limit)
        step(hosting, stop, true);
    return true;
}

bool console_run(Console *console, Sandbox *sandbox, const ProcessSpec *spec, int stop,
                 int *ret_status, GError **error)
{
    g_autoptr(GString) typed = g_string_new(NULL), shown = g_string_new(NULL);
    Hosting hosting = {console, .typed = typed, .shown = shown, .redraw_at = NO_DEADLINE,
                       .kill_at = NO_DEADLINE};
    /* Programs ask their terminal what it can do as they start, so the first viewer is waited for.
     */
    Wait first = wait_for(EXIT_GRACE_MS, stop);
    io_wait(console->changed, POLLIN, &first);
    hosting.viewer = take_change(console, &hosting.window);
    g_auto(GStrv) environment =
        g_environ_setenv(g_strdupv((char **)spec->environment), "TERM", console->type, FALSE);
    ProcessSpec on_terminal = {spec->folder, spec->argv, (const char *const *)environment,
                               true,         true,       hosting.window};
    g_autoptr(Process) process = hosting.process = process_start(sandbox, &on_terminal, error);
    bool ran = process && host(&hosting, stop, ret_status, error);
    /* One that was killed has not tidied up. */
    if (!ran || *ret_status > 128)
        screen_append_exit(&hosting.screen, shown);
    drop_viewer(&hosting, false);
    return ran;
}

static void tell(Console *console, Viewer *joining, uint32_t window)
{
    LOCKED(&console->lock);
    if (joining && console->joining.dropped >= 0) {
        flag_raise(console->joining.dropped);
        viewer_close(&console->joining);
    }
    console->joining = joining ? *joining : console->joining;
    console->window = window;
    flag_raise(console->changed);
}

static bool offer_streams(Viewer *viewer, const Caller *caller)
{
    auto_frame Frame streams = {0};
    return frame_add_stream(&streams, STREAM_WRITE, &viewer->keyboard) &&
           frame_add_stream(&streams, STREAM_READ, &viewer->screen) &&
           caller->send_streams(caller, &streams);
}

bool console_view(Console *console, const Caller *caller, uint32_t window, int done)
{
    auto_close int dropped = flag_new();
    Viewer viewer = {-1, -1, fcntl(dropped, F_DUPFD_CLOEXEC, 0)};
    if (viewer.dropped < 0 || !offer_streams(&viewer, caller)) {
        viewer_close(&viewer);
        return false;
    }
    tell(console, &viewer, window);
    for (;;) {
        struct pollfd fds[] = {
            {dropped, POLLIN, 0}, {done, POLLIN, 0}, {caller->wait.cancel_fd, POLLIN, 0}};
        io_poll(fds, COUNT(fds), &wait_forever);
        if (fds[0].revents || fds[1].revents)
            return !fds[0].revents;
        int number = caller->take_signal(caller);
        if (number == SIGWINCH)
            tell(console, NULL, caller->window);
        else if (number != SIGCONT)
            flag_raise(dropped); /* So that its terminal is put back as it was. */
    }
}

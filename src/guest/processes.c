#include "guest/processes.h"

#include <signal.h>
#include <sys/queue.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "guest/family.h"
#include "guest/identity.h"
#include "guest/limits.h"
#include "guest/output.h"
#include "guest/terminal.h"
#include "wire/guest_protocol.h"
#include "wire/scope.h"
#include "wire/window.h"

enum { CONTROL, INPUT, OUTPUT, ERRORS };

typedef struct Process {
    LIST_ENTRY(Process) peers;
    Loop *loop;
    pid_t pid;
    Family family;
    int control;
    int terminal; /* The master, or -1. */
    bool tells_pid;
    FrameReader reader;
    Output *outputs[2];
} Process;

static LIST_HEAD(, Process) processes;
static int child_signals = -1;

/* The engine reads these as they come. If it does not, that must not hold up the guest. */
static void tell(const Process *process, GuestMessage type, int value)
{
    if (process->control >= 0)
        frame_send_u32(process->control, type, (uint32_t)value, &(Wait){0, -1});
}

static void tell_end(const Process *process, int status)
{
    auto_frame Frame end = {.type = PROCESS_EXITED};
    uint32_t kills = limits_kills();
    put_u32(&end.payload, (uint32_t)status);
    if (kills)
        put_u32(&end.payload, kills);
    if (process->control >= 0)
        frame_send(process->control, &end, &(Wait){0, -1});
}

static void finish(Process *process, int status)
{
    tell_end(process, status);
    loop_close(process->loop, &process->control);
    close_fd(&process->terminal);
    frame_reader_clear(&process->reader);
    output_finish(process->outputs[0]);
    output_finish(process->outputs[1]);
    LIST_REMOVE(process, peers);
    free(process);
}

static void on_child(void *data)
{
    struct signalfd_siginfo ignored;
    while (read(child_signals, &ignored, sizeof ignored) > 0)
        continue;
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
        Process *process = LIST_FIRST(&processes);
        while (process && process->pid != pid)
            process = LIST_NEXT(process, peers);
        if (process && !WIFSTOPPED(status))
            finish(process, launch_status(status));
        else if (process && process->terminal >= 0)
            tell(process, PROCESS_STOPPED, 0);
    }
}

bool processes_watch(Loop *loop)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    sigprocmask(SIG_BLOCK, &set, NULL);
    child_signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    loop_watch(loop, child_signals, EPOLLIN, on_child, NULL);
    return child_signals >= 0;
}

static void signal_group(const Process *process, int number)
{
    /* It may not have made its own group yet. */
    if (kill(-process->pid, number) < 0)
        kill(process->pid, number);
    if (number == SIGKILL)
        family_kill(process->family);
}

static void on_control(void *data)
{
    Process *process = data;
    auto_frame Frame frame = {0};
    if (frame_read(&process->reader, process->control, &frame)) {
        Reader in = reader_of(&frame.payload);
        uint32_t number;
        if (frame.type == PROCESS_SIGNAL && take_u32(&in, &number))
            signal_group(process, (int)number);
        else if (frame.type == PROCESS_RESIZE && take_u32(&in, &number))
            window_set(process->terminal, number);
    } else if (errno != EAGAIN) {
        signal_group(process, SIGKILL);
        loop_close(process->loop, &process->control);
    }
}

static _Noreturn void become(const Process *process, const Launch *launch, const int stdio[3])
{
    identity_drop_guard();
    setsid();
    family_join(process->family);
    for (int fd = 0; fd < 3; fd++)
        dup2(stdio[fd], fd);
    if (process->terminal >= 0)
        terminal_keep(process->terminal, launch, stdio[1] == stdio[2]);
    launch_command(launch);
}

static void start(Process *process, const Launch *launch, Frame *request, bool can_start)
{
    Loop *loop = process->loop;
    Stream *streams = request->streams;
    auto_close int output = -1;
    auto_close int errors = -1;
    bool merged = request->stream_count <= ERRORS;
    process->outputs[0] = output_new(loop, steal_fd(&streams[OUTPUT].fd), &output);
    if (!merged)
        process->outputs[1] = output_new(loop, steal_fd(&streams[ERRORS].fd), &errors);

    const int stdio[3] = {streams[INPUT].fd, output, merged ? output : errors};
    process->pid = can_start && stdio[1] >= 0 && stdio[2] >= 0 ? fork() : -1;
    if (process->pid == 0)
        become(process, launch, stdio);
    if (process->tells_pid)
        tell(process, PROCESS_STARTED, process->pid > 0 ? process->pid : 0);
    if (process->pid < 0) {
        launch_complain(stdio[2]);
        finish(process, EXIT_SANDBOX);
        return;
    }
    loop_watch(loop, process->control, EPOLLIN, on_control, process);
    limits_wake();
}

bool processes_spawn(Loop *loop, Frame *request)
{
    Reader in = reader_of(&request->payload);
    const char *folder;
    auto_free const char **argv = NULL;
    auto_free const char **environment = NULL;
    uint32_t has_terminal, window, tells_pid;
    if (request->stream_count <= OUTPUT || !take_string(&in, &folder) || folder[0] != '/' ||
        !take_strings(&in, &argv) || !argv[0] || !take_strings(&in, &environment) ||
        !take_u32(&in, &has_terminal) || !take_u32(&in, &window) || !take_u32(&in, &tells_pid))
        return false;

    Process *process = must(malloc(sizeof *process));
    *process = (Process){
        .loop = loop,
        .family = family_new(),
        .control = steal_fd(&request->streams[CONTROL].fd),
        .terminal = has_terminal ? terminal_open(window) : -1,
        .tells_pid = tells_pid,
        .reader.payload_max = sizeof(uint32_t),
    };
    LIST_INSERT_HEAD(&processes, process, peers);
    io_set_nonblocking(process->control);
    start(process, &(Launch){folder, argv, environment}, request,
          !has_terminal || process->terminal >= 0);
    return true;
}

#include "guest/processes.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "guest/output.h"
#include "wire/guest_protocol.h"
#include "wire/scope.h"

enum { CONTROL, INPUT, OUTPUT, ERRORS };
enum { EXIT_SANDBOX = 125, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127, EXIT_SIGNAL = 128 };

typedef struct Process {
    LIST_ENTRY(Process) peers;
    Loop *loop;
    pid_t pid;
    int control;
    FrameReader reader;
    Output *outputs[2];
} Process;

static LIST_HEAD(, Process) processes;
static int child_signals = -1;

static void finish(Process *process, uint32_t status)
{
    /* The only frame that we write there, so it always fits. */
    if (process->control >= 0)
        frame_send_u32(process->control, PROCESS_EXITED, status, &wait_forever);
    loop_close(process->loop, &process->control);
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
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        Process *process = LIST_FIRST(&processes);
        while (process && process->pid != pid)
            process = LIST_NEXT(process, peers);
        if (process)
            finish(process,
                   WIFSIGNALED(status) ? EXIT_SIGNAL + WTERMSIG(status) : WEXITSTATUS(status));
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
    } else if (errno != EAGAIN) {
        signal_group(process, SIGKILL);
        loop_close(process->loop, &process->control);
    }
}

/* A command may have deleted the folder or locked it, and no command could mend that if this
 * failed. */
static bool enter_folder(const char *folder)
{
    if (chdir(folder) == 0)
        return true;
    for (const char *end = folder; *end;) {
        end = strchrnul(end + 1, '/');
        auto_free char *path = must(strndup(folder, (size_t)(end - folder)));
        if (mkdir(path, 0777) < 0 && access(path, X_OK) < 0)
            chmod(path, 0755);
    }
    return chdir(folder) == 0;
}

static _Noreturn void become(const char *folder, const char **argv, const char **environment,
                             const int stdio[3])
{
    setsid();
    for (int fd = 0; fd < 3; fd++)
        dup2(stdio[fd], fd);
    closefrom(3);
    sigset_t none;
    sigemptyset(&none);
    signal(SIGPIPE, SIG_DFL);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (!enter_folder(folder)) {
        dprintf(STDERR_FILENO, "paddock: cannot enter %s: %s\n", folder, strerror(errno));
        _exit(EXIT_SANDBOX);
    }

    environ = (char **)environment; /* execvp searches this PATH. */
    execvp(argv[0], (char **)argv);
    bool missing = errno == ENOENT;
    dprintf(STDERR_FILENO, "paddock: %s: %s\n", argv[0],
            missing ? "command not found" : strerror(errno));
    _exit(missing ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

bool processes_spawn(Loop *loop, Frame *request)
{
    Reader in = reader_of(&request->payload);
    const char *folder;
    auto_free const char **argv = NULL;
    auto_free const char **environment = NULL;
    if (request->stream_count <= OUTPUT || !take_string(&in, &folder) || folder[0] != '/' ||
        !take_strings(&in, &argv) || !argv[0] || !take_strings(&in, &environment))
        return false;

    Stream *streams = request->streams;
    Process *process = must(calloc(1, sizeof *process));
    process->loop = loop;
    process->control = steal_fd(&streams[CONTROL].fd);
    process->reader.payload_max = sizeof(uint32_t);
    LIST_INSERT_HEAD(&processes, process, peers);

    auto_close int output = -1;
    auto_close int errors = -1;
    bool merged = request->stream_count <= ERRORS;
    process->outputs[0] = output_new(loop, steal_fd(&streams[OUTPUT].fd), &output);
    if (!merged)
        process->outputs[1] = output_new(loop, steal_fd(&streams[ERRORS].fd), &errors);
    const int stdio[3] = {streams[INPUT].fd, output, merged ? output : errors};

    process->pid = stdio[1] >= 0 && stdio[2] >= 0 ? fork() : -1;
    if (process->pid == 0)
        become(folder, argv, environment, stdio);
    if (process->pid < 0) {
        dprintf(stdio[2], "paddock: cannot start a process: %s\n", strerror(errno));
        finish(process, EXIT_SANDBOX);
        return true;
    }
    io_set_nonblocking(process->control);
    loop_watch(loop, process->control, EPOLLIN, on_control, process);
    return true;
}

/* Holds the engine and its children before their system calls, and asks what is to become of each.
 *
 * It uses ptrace, because a process can be under only one seccomp listener, and the guest has its
 * own. It starts the engine and adopts every orphan, so that it needs no privilege to trace them,
 * and so that nothing which they leave running can go unseen.
 *
 * Usage: tripwire CALL...      The calls that are of no interest.
 *
 *   It is told     and says
 *   start          "started STATUS", of a `paddock ls`
 *   trace TID...   "traced"
 *   rest           "resting", and lets each thread go when it next stops
 *
 *   It says        and is told
 *   exec TID       0 to go on tracing, or -1 to let it go
 *   CALL TID ARGS  0 to let it pass, or an errno. Then it says "returned VALUE". */
#include <elf.h>
#include <err.h>
#include <poll.h>
#include <seccomp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#define CALLS_MAX 1024
#define SYSCALL_STOP (SIGTRAP | 0x80)
#define OPTIONS                                                                                    \
    (PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |      \
     PTRACE_O_TRACEEXEC)

static char *names[CALLS_MAX]; /* Of the calls that are of interest. */
static bool is_tracing;
static pid_t starter;

/* The socket keeps messages apart. */
static const char *hear(void)
{
    static char message[4096];
    ssize_t got = read(STDIN_FILENO, message, sizeof message - 1);
    if (got <= 0)
        exit(0);
    message[got] = '\0';
    return message;
}

static void rest(void)
{
    is_tracing = false;
    dprintf(STDOUT_FILENO, "resting");
}

/* An order to rest may cross a question, and then answers it. */
static int hear_answer(void)
{
    const char *answer = hear();
    if (strcmp(answer, "rest") != 0)
        return atoi(answer);
    rest();
    return 0;
}

static struct __ptrace_syscall_info call_of(pid_t tid)
{
    struct __ptrace_syscall_info call = {0};
    ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof call, &call);
    return call;
}

/* The kernel skips call number -1, and leaves the result as it finds it. */
static void refuse(pid_t tid, int code)
{
    struct user_regs_struct registers;
    struct iovec all = {&registers, sizeof registers};
    ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &all);
#ifdef __x86_64__
    registers.orig_rax = -1ULL;
    registers.rax = -(long)code;
#else
    ptrace(PTRACE_SETREGSET, tid, NT_ARM_SYSTEM_CALL, &(struct iovec){&(int){-1}, sizeof(int)});
    registers.regs[0] = -(long)code;
#endif
    ptrace(PTRACE_SETREGSET, tid, NT_PRSTATUS, &all);
    if (ptrace(PTRACE_SYSCALL, tid, 0, 0) == 0)
        waitpid(tid, NULL, __WALL);
    dprintf(STDOUT_FILENO, "returned %lld", (long long)call_of(tid).exit.rval);
}

static void on_call(pid_t tid)
{
    struct __ptrace_syscall_info call = call_of(tid);
    if (call.op != PTRACE_SYSCALL_INFO_ENTRY || call.entry.nr >= CALLS_MAX || !names[call.entry.nr])
        return;
    const uint64_t *arguments = call.entry.args;
    dprintf(STDOUT_FILENO, "%s %d %lu %lu %lu %lu", names[call.entry.nr], tid, arguments[0],
            arguments[1], arguments[2], arguments[3]);
    int code = hear_answer();
    if (code)
        refuse(tid, code);
}

static void on_stop(pid_t tid, int status)
{
    int event = status >> 16, number = WSTOPSIG(status);
    bool stays = true;
    if (is_tracing && number == SYSCALL_STOP)
        on_call(tid);
    if (is_tracing && event == PTRACE_EVENT_EXEC) {
        dprintf(STDOUT_FILENO, "exec %d", tid);
        stays = hear_answer() == 0;
    }
    long passed = event || number == SYSCALL_STOP ? 0 : number;
    ptrace(is_tracing && stays ? PTRACE_SYSCALL : PTRACE_DETACH, tid, 0, passed);
}

static void start_engine(void)
{
    sigset_t none;
    sigemptyset(&none);
    starter = fork();
    if (starter != 0)
        return;
    sigprocmask(SIG_SETMASK, &none, NULL);
    execlp("sh", "sh", "-c", "exec paddock ls --json </dev/null >/dev/null", NULL);
    err(1, "sh");
}

/* A thread may have ended since it was listed. */
static void trace(const char *list)
{
    is_tracing = true;
    for (char *end; *list; list = end) {
        pid_t tid = (pid_t)strtol(list, &end, 10);
        if (ptrace(PTRACE_SEIZE, tid, 0, OPTIONS) == 0)
            ptrace(PTRACE_INTERRUPT, tid, 0, 0);
    }
    dprintf(STDOUT_FILENO, "traced");
}

static void obey(const char *order)
{
    if (strcmp(order, "start") == 0)
        start_engine();
    else if (strcmp(order, "rest") == 0)
        rest();
    else
        trace(order + strlen("trace"));
}

int main(int argc, char **argv)
{
    for (int number = 0; number < CALLS_MAX; number++) {
        names[number] = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, number);
        for (int i = 1; names[number] && i < argc; i++)
            if (strcmp(names[number], argv[i]) == 0)
                names[number] = NULL;
    }
    sigset_t children;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    sigprocmask(SIG_BLOCK, &children, NULL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    struct pollfd fds[] = {{STDIN_FILENO, POLLIN}, {signalfd(-1, &children, SFD_CLOEXEC), POLLIN}};
    while (poll(fds, 2, -1) > 0) {
        struct signalfd_siginfo told;
        if (fds[0].revents)
            obey(hear());
        if (!fds[1].revents || read(fds[1].fd, &told, sizeof told) < 0)
            continue;
        int status;
        for (pid_t tid; (tid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;)
            if (WIFSTOPPED(status))
                on_stop(tid, status);
            else if (tid == starter)
                dprintf(STDOUT_FILENO, "started %d", status);
    }
    err(1, "poll");
}

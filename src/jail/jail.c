#include "jail/jail.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <net/if.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "jail/check.h"
#include "jail/root.h"
#include "wire/scope.h"

/* Written at build time by seccomp_compile.c. */
extern const struct sock_fprog seccomp_program;

#define NAMESPACES                                                                                 \
    (CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS |     \
     CLONE_NEWCGROUP)

static void write_proc(pid_t pid, const char *name, const char *text)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    auto_close int fd = check(open(path, O_WRONLY | O_CLOEXEC), STAGE_IDS, "open", name);
    check(write(fd, text, strlen(text)), STAGE_IDS, "write", name);
}

/* One id inside, and it is not 0: nothing in the sandbox is root, even in name. */
static void map_id(pid_t pid, const char *name, uint32_t host_id)
{
    char line[64];
    snprintf(line, sizeof line, "%d %u 1", SANDBOX_UID, host_id);
    write_proc(pid, name, line);
}

static void become_sandbox_user(void)
{
    check(setresgid(SANDBOX_UID, SANDBOX_UID, SANDBOX_UID), STAGE_IDS, "change", "gid");
    check(setresuid(SANDBOX_UID, SANDBOX_UID, SANDBOX_UID), STAGE_IDS, "change", "uid");
}

/* Loopback is the only interface there is, so there is no route out. */
static void start_loopback(void)
{
    struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};
    auto_close int fd =
        check(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), STAGE_MOUNTS, "open", "a socket");
    check(ioctl(fd, SIOCSIFFLAGS, &request), STAGE_MOUNTS, "start", "the loopback interface");
    check(sethostname("paddock", strlen("paddock")), STAGE_MOUNTS, "set", "the host name");
}

/* The capabilities that we hold go with the next exec, because our uid is not 0. */
static void confine(void)
{
    int capability = 0;
    while (prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0)
        capability++;
    check(errno == EINVAL && capability ? 0 : -1, STAGE_CONFINE, "drop", "capabilities");
    check(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), STAGE_CONFINE, "set", "no_new_privs");
    check(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &seccomp_program), STAGE_CONFINE, "load",
          "the seccomp filter");
}

static _Noreturn void run_init(Reader *request, int mapped, const char *carrier)
{
    char byte;
    if (read(mapped, &byte, 1) != 1)
        _exit(1); /* The parent failed, and has said why. */

    check(setsid(), STAGE_CONFINE, "start", "a session");
    Root *root = root_open_sources(request); /* While we may still enter the caller's folders. */
    become_sandbox_user();
    root_build_and_enter(root);
    start_loopback();
    confine();

    /* Run from the read-only copy, so that /proc/self/exe is no way to the host's file. */
    closefrom(STDERR_FILENO + 1);
    execve(SANDBOX_GUEST, (char *[]){"paddock-guest", "serve", (char *)carrier, NULL},
           (char *[]){NULL});
    jail_fail(STAGE_CONFINE, "start", "the guest");
}

int jail_start(const char *carrier)
{
    auto_frame Frame request = {0};
    uint32_t uid, gid;
    if (!frame_receive(STDIN_FILENO, GUEST_REQUEST_MAX, &wait_forever, &request))
        return 1;
    Reader in = reader_of(&request.payload);
    if (request.type != JAIL_BUILD || !take_u32(&in, &uid) || !take_u32(&in, &gid))
        return 1;

    /* Root must shed its groups while it can. An ordinary user cannot, and keeps them. */
    if (geteuid() == 0)
        check(setgroups(0, NULL), STAGE_IDS, "drop", "root's groups");
    int mapped[2];
    check(pipe2(mapped, O_CLOEXEC), STAGE_CONFINE, "make", "a pipe");

    /* CLONE_PARENT makes init the engine's child, so we need not stay. It needs no parent-death
     * signal either: it exits when the link closes, and the kernel then ends all the rest. */
    pid_t pid = check(syscall(SYS_clone, NAMESPACES | CLONE_PARENT | SIGCHLD, 0, 0, 0, 0),
                      STAGE_NAMESPACES, "create", "namespaces");
    if (pid == 0) {
        close(mapped[1]);
        run_init(&in, mapped[0], carrier);
    }
    if (!frame_send_u32(STDOUT_FILENO, JAIL_STARTED, (uint32_t)pid, &wait_forever))
        return 1;
    write_proc(pid, "setgroups", "deny");
    map_id(pid, "uid_map", uid);
    map_id(pid, "gid_map", gid);
    return write(mapped[1], "", 1) != 1;
}

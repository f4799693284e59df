#include "jail/jail.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "jail/check.h"
#include "jail/ids.h"
#include "jail/mounts.h"
#include "jail/root.h"
#include "wire/scope.h"

/* Written at build time by seccomp_compile.c. */
extern const struct sock_fprog seccomp_usual, seccomp_nesting, seccomp_builder, seccomp_no_set_id;

#define NAMESPACES                                                                                 \
    (CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS |     \
     CLONE_NEWCGROUP)

/* Package scripts expect root to pass over a file's mode. These reach only the files of the one
 * uid that is mapped, and give nothing over mounts or the network. */
#define BUILDER_CAPABILITIES (1U << CAP_DAC_OVERRIDE | 1U << CAP_FOWNER)

/* One message can carry 253 descriptors past the limit. */
#define HEADROOM_MIN 512

/* Joining by oneself is forty times faster than being moved. */
static void join_cgroups(const Plan *plan)
{
    for (const char **file = plan->cgroups; *file; file++) {
        auto_close int fd = check(open(*file, O_WRONLY | O_CLOEXEC), STAGE_CGROUPS, "open", *file);
        check(write(fd, "0", 1), STAGE_CGROUPS, "write", *file);
    }
}

/* What only the host's root can do, and must do before the namespaces are made. */
static void use_privilege(Plan *plan)
{
    /* An ordinary user cannot shed their groups, and keeps them. */
    check(setgroups(0, NULL), STAGE_IDS, "drop", "root's groups");
    for (Step *step = plan->steps; step < plan->steps_end; step++)
        if (step_is_share(step))
            mount_lend(step->mount = mount_share(step), plan);
}

/* Unless it builds an image, nothing in the sandbox is root, even in name. */
static uint32_t id_inside(const Plan *plan)
{
    return plan->flags & JAIL_BUILDER ? 0 : SANDBOX_UID;
}

static void become(uint32_t id)
{
    check(setresgid(id, id, id), STAGE_IDS, "change", "gid");
    check(setresuid(id, id, id), STAGE_IDS, "change", "uid");
}

/* The next exec leaves no capability that is not in the bounding set. */
static void drop_capabilities(uint64_t kept)
{
    int capability = 0;
    while (kept >> capability & 1 || prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0)
        capability++;
    check(errno == EINVAL && capability ? 0 : -1, STAGE_CONFINE, "drop", "capabilities");
}

/* The kernel counts descriptors in flight and timers for each user, and refuses whoever's own limit
 * is below the count. So with the engine's limits, a sandbox could leave the engine none. */
static void leave_headroom(int resource, rlim_t eighths)
{
    struct rlimit limit;
    check(getrlimit(resource, &limit), STAGE_CONFINE, "read", "a resource limit");
    rlim_t left = MAX(limit.rlim_cur / 8 * eighths, MIN(HEADROOM_MIN, limit.rlim_cur / 2));
    limit.rlim_max = limit.rlim_cur -= left;
    check(setrlimit(resource, &limit), STAGE_CONFINE, "lower", "a resource limit");
}

static void load_filter(const struct sock_fprog *filter)
{
    check(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, filter), STAGE_CONFINE, "load",
          "the seccomp filter");
}

void jail_filter(const Plan *plan)
{
    check(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), STAGE_CONFINE, "set", "no_new_privs");
    if (plan->flags & JAIL_NO_SET_ID)
        load_filter(&seccomp_no_set_id);
    if (plan->flags & JAIL_BUILDER)
        load_filter(&seccomp_builder);
    load_filter(plan->flags & JAIL_NESTING ? &seccomp_nesting : &seccomp_usual);
}

typedef struct {
    const char *word;
    int code;
} NetworkOutcome;

/* In a child, because it takes about as long as the mounts and can run beside them. Loopback is the
 * only interface there is, so there is no route out. */
static const NetworkOutcome *begin_network(const Plan *plan, NetworkSetUp *set_up)
{
    NetworkOutcome *outcome =
        mmap(NULL, sizeof *outcome, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (check(outcome == MAP_FAILED ? -1 : fork(), STAGE_NETWORK, "start", "a process") > 0)
        return outcome;
    outcome->word = set_up(!(plan->flags & JAIL_NO_DIVERSION));
    outcome->code = errno;
    _exit(0);
}

static const char *await_network(const NetworkOutcome *outcome)
{
    wait(NULL);
    errno = outcome->code;
    check(outcome->word ? 0 : -1, STAGE_NETWORK, "set up", "the network");
    return outcome->word;
}

static _Noreturn void run_init(Plan *plan, int mapped, const char *carrier,
                               NetworkSetUp *set_up_network)
{
    char byte;
    if (read(mapped, &byte, 1) != 1)
        _exit(1); /* The parent failed, and has said why. */
    check(setsid(), STAGE_CONFINE, "start", "a session");

    const NetworkOutcome *outcome = begin_network(plan, set_up_network);
    Sources sources = root_open_sources(plan); /* While we may still enter the caller's folders. */
    become(id_inside(plan));
    root_build(plan, &sources);
    const char *network = await_network(outcome); /* It uses the old root's /proc. */
    root_enter();
    check(sethostname("paddock", strlen("paddock")), STAGE_MOUNTS, "set", "the host name");
    leave_headroom(RLIMIT_NOFILE, 1);
    leave_headroom(RLIMIT_SIGPENDING, 7);
    drop_capabilities(plan->flags & JAIL_BUILDER ? BUILDER_CAPABILITIES : 0);
    jail_filter(plan);

    /* Run from the read-only copy, so that /proc/self/exe is no way to the host's file. */
    closefrom(STDERR_FILENO + 1);
    execve(SANDBOX_GUEST,
           (char *[]){"paddock-guest", "serve", (char *)carrier, (char *)network, NULL},
           (char *[]){NULL});
    jail_fail(STAGE_CONFINE, "start", "the guest");
}

int jail_build(Plan *plan, const char *carrier, NetworkSetUp *set_up_network)
{
    join_cgroups(plan);
    if (geteuid() == 0)
        use_privilege(plan);

    int mapped[2];
    check(pipe2(mapped, O_CLOEXEC), STAGE_CONFINE, "make", "a pipe");
    /* CLONE_PARENT makes init the engine's child, so we need not stay. It needs no parent-death
     * signal either: it exits when the link closes, and the kernel then ends all the rest. */
    pid_t pid = check(syscall(SYS_clone, NAMESPACES | CLONE_PARENT | SIGCHLD, 0, 0, 0, 0),
                      STAGE_NAMESPACES, "create", "namespaces");
    if (pid == 0) {
        close(mapped[1]);
        run_init(plan, mapped[0], carrier, set_up_network);
    }
    if (!frame_send_u32(STDOUT_FILENO, JAIL_STARTED, (uint32_t)pid, &wait_forever))
        return 1;
    ids_map(pid, (Ids){id_inside(plan), id_inside(plan)}, (Ids){plan->uid, plan->gid});
    auto_frame Frame prepared = {0};
    if (!frame_receive(STDIN_FILENO, 0, &wait_forever, &prepared))
        return 1;
    check(write(mapped[1], "", 1), STAGE_CONFINE, "write to", "a pipe");
    return 0;
}

int jail_start(const char *carrier, NetworkSetUp *set_up_network)
{
    /* Static, because both are in use until the process exits. */
    static Frame request;
    static Plan plan;
    if (!frame_receive(STDIN_FILENO, GUEST_REQUEST_MAX, &wait_forever, &request) ||
        request.type != JAIL_BUILD)
        return 1;
    plan_read(&plan, &request);
    return jail_build(&plan, carrier, set_up_network);
}

#include "jail/settle.h"

#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "jail/check.h"
#include "wire/scope.h"
#include "wire/tree.h"

#define TEXT_MAX (4 << 20)

/* The guest's real uid. Its effective one is the workload's, so it can signal every process of the
 * workload's, and none of those can signal it. */
#define GUARD_UID 61999

static void make_parents(const char *path)
{
    for (const char *end = path; (end = strchr(end + 1, '/'));) {
        auto_free char *parent = must(strndup(path, (size_t)(end - path)));
        mkdir(parent, 0755);
    }
}

/* Podman and some images leave it without write permission, which binds a root that has so few
 * capabilities. */
static void unlock_root(void)
{
    struct stat status;
    if (stat("/", &status) == 0 && !(status.st_mode & S_IWUSR))
        chmod("/", (status.st_mode & ALLPERMS) | S_IWUSR);
}

static void hand_over(const char *folder)
{
    make_parents(folder);
    mkdir(folder, 0755);
    check(lchown(folder, SANDBOX_UID, SANDBOX_UID), STAGE_IDS, "hand over", folder);
}

/* Into the same file, which a container's runtime may have mounted there. One that is right already
 * is left, since the disk may be full. */
static void write_text(const char *path, const char *text, bool keeps_rest)
{
    static char old[TEXT_MAX];
    auto_close int fd =
        check(open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0644), STAGE_MOUNTS, "write", path);
    old[check(read(fd, old, TEXT_MAX - 1), STAGE_MOUNTS, "read", path)] = '\0';
    if (strncmp(old, text, strlen(text) + !keeps_rest) == 0)
        return;
    bool is_written = lseek(fd, 0, SEEK_SET) == 0 && ftruncate(fd, 0) == 0 &&
                      dprintf(fd, "%s%s", text, keeps_rest ? old : "") >= 0;
    check(is_written ? 0 : -1, STAGE_MOUNTS, "write", path);
}

static void run_step(const Step *step)
{
    const char *target = step->target - 1;
    make_parents(target);
    if (step->kind == MOUNT_TEXT || step->kind == MOUNT_TEXT_FIRST) {
        write_text(target, step->source, step->kind == MOUNT_TEXT_FIRST);
        return;
    }
    if (step->kind == MOUNT_BIND_WRITABLE)
        hand_over(step->source);
    char source[PATH_MAX];
    /* An image may have a user of that name. */
    if (unlink(target) < 0 && errno == EISDIR && step->kind == MOUNT_ALIAS)
        tree_remove(AT_FDCWD, target);
    check(realpath(step->source, source) ? symlink(source, target) : -1, STAGE_MOUNTS, "link",
          target);
}

static void take_interfaces_down(void)
{
    auto_close int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct if_nameindex *all = if_nameindex();
    check(all ? 0 : -1, STAGE_NETWORK, "list", "the interfaces");
    for (const struct if_nameindex *each = all; each && each->if_name; each++) {
        struct ifreq interface = {0};
        snprintf(interface.ifr_name, sizeof interface.ifr_name, "%s", each->if_name);
        check(ioctl(fd, SIOCGIFFLAGS, &interface), STAGE_NETWORK, "look at", each->if_name);
        if ((interface.ifr_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP)
            continue;
        /* gVisor cannot. This is only a second line, behind the provider's own. */
        interface.ifr_flags &= ~IFF_UP;
        ioctl(fd, SIOCSIFFLAGS, &interface);
    }
    if_freenameindex(all);
}

/* Leaving uid 0 clears every capability, and with no_new_privs no program can gain one. */
static void give_up_root(const Plan *plan)
{
    for (int capability = 0; prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0;)
        capability++;
    check(setgroups(0, NULL), STAGE_IDS, "drop", "root's groups");
    check(setresgid(SANDBOX_UID, SANDBOX_UID, SANDBOX_UID), STAGE_IDS, "change", "gid");
    check(setresuid(GUARD_UID, SANDBOX_UID, GUARD_UID), STAGE_IDS, "change", "uid");
    check(chdir("/"), STAGE_MOUNTS, "enter", "the root");
    jail_filter(plan);
}

const char *settle_in_place(const Frame *request, NetworkSetUp *set_up_network)
{
    Plan plan = {0};
    plan_read(&plan, request);
    unlock_root();
    hand_over(SANDBOX_PROJECT);
    hand_over(SANDBOX_HOME);
    make_parents("/var/tmp");
    if (mkdir("/var/tmp", 0) == 0)
        chmod("/var/tmp", 01777);
    for (const Step *step = plan.steps; step < plan.steps_end; step++)
        run_step(step);
    if (plan.flags & JAIL_CUT_OFF)
        take_interfaces_down();
    const char *network = set_up_network(!(plan.flags & JAIL_NO_DIVERSION));
    check(network ? 0 : -1, STAGE_NETWORK, "set up", "the network");
    give_up_root(&plan);
    /* Root does nothing in a folder that a workload has had. */
    mkdir(plan.project, 0755);
    free(plan.steps);
    free((void *)plan.cgroups);
    return network;
}

#include "guest/renames.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "guest/lift.h"
#include "wire/scope.h"
#include "wire/tree.h"

/* Newer architectures have only the last of the three. */
#ifndef SYS_rename
#define SYS_rename SYS_renameat2
#endif
#ifndef SYS_renameat
#define SYS_renameat SYS_renameat2
#endif

/* Linux 5.19: once we have the rename in hand, a signal no longer makes it fail. */
#define WAIT_KILLABLE_RECV (1UL << 5)

/* The jail's filter has checked the architecture. */
static struct sock_filter code[] = {
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
    BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_renameat2, 2, 0),
    BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_renameat, 3, 0),
    BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_rename, 2, 3),
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[5])),
    BPF_JUMP(BPF_JMP | BPF_JEQ, LIFT_OWN_RENAME, 1, 0),
    BPF_STMT(BPF_RET, SECCOMP_RET_USER_NOTIF),
    BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
};

static int listener = -1;

typedef struct {
    int parent; /* -1 unless this needs lifting. */
    char name[NAME_MAX + 1];
} Place;

/* What the caller's descriptor and path lead to, as the caller sees things. */
static Place find_place(pid_t pid, int folder, uint64_t address)
{
    Place place = {.parent = -1};
    char path[PATH_MAX] = {0}, whole[PATH_MAX + 64];
    struct iovec ours = {path, sizeof path - 1};
    struct iovec theirs = {(void *)(uintptr_t)address, ours.iov_len}; /* NOLINT(performance-*) */
    if (process_vm_readv(pid, &ours, 1, &theirs, 1, 0) <= 0)
        return place;
    if (path[0] == '/' || folder == AT_FDCWD)
        snprintf(whole, sizeof whole, "/proc/%d/%s/%s", pid, path[0] == '/' ? "root" : "cwd", path);
    else
        snprintf(whole, sizeof whole, "/proc/%d/fd/%d/%s", pid, folder, path);

    char *slash;
    while ((slash = strrchr(whole, '/')) && !slash[1])
        *slash = '\0';
    if (!slash || !path_is_plain(slash + 1))
        return place;
    strcpy(place.name, slash + 1); /* NOLINT: a plain name fits. */
    *slash = '\0';
    place.parent = open(whole, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (place.parent >= 0 && !lift_may_be_needed(place.parent, place.name))
        close_fd(&place.parent);
    return place;
}

/* With no `refusal`, the kernel goes on with it. */
static void release(uint64_t id, int refusal)
{
    struct seccomp_notif_resp reply = {
        .id = id, .error = -refusal, .flags = refusal ? 0 : SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &reply);
}

/* Another channel's stream would not end while we held a copy of it. */
static _Noreturn void lift_and_release(Place *places, uint64_t id)
{
    listener = dup2(listener, 2);
    for (int i = 0; i < 2; i++)
        places[i].parent = dup2(places[i].parent, i);
    closefrom(3);
    /* On EXDEV, mv would copy the folder and then delete it, with all that is mounted in it. */
    bool holds_mount = false;
    for (int i = 0; i < 2; i++)
        holds_mount |= places[i].parent >= 0 && !lift_folder(places[i].parent, places[i].name) &&
                       errno == EBUSY;
    release(id, holds_mount ? EBUSY : 0);
    _exit(0);
}

static void on_rename(void *data)
{
    /* Receiving blocks, and the loop may call us for nothing. */
    struct seccomp_notif held = {0};
    if (poll(&(struct pollfd){listener, POLLIN, 0}, 1, 0) <= 0 ||
        ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &held) < 0)
        return;
    const __u64 *arguments = held.data.args;
    pid_t pid = (pid_t)held.pid;
    bool has_folders = held.data.nr == SYS_renameat || held.data.nr == SYS_renameat2;
    bool is_exchange = held.data.nr == SYS_renameat2 && arguments[4] & RENAME_EXCHANGE;
    Place places[] = {
        find_place(pid, has_folders ? (int)arguments[0] : AT_FDCWD, arguments[has_folders]),
        is_exchange ? find_place(pid, (int)arguments[2], arguments[3]) : (Place){.parent = -1},
    };
    /* In a child, so that a large folder delays nothing else. */
    pid_t lifter = places[0].parent >= 0 || places[1].parent >= 0 ? fork() : -1;
    if (lifter == 0)
        lift_and_release(places, held.id);
    if (lifter < 0)
        release(held.id, 0);
    close_fd(&places[0].parent);
    close_fd(&places[1].parent);
}

static int load(unsigned long flags)
{
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                        SECCOMP_FILTER_FLAG_NEW_LISTENER | flags,
                        &(struct sock_fprog){COUNT(code), code});
}

bool renames_watch(Loop *loop)
{
    lift_recover();
    listener = load(WAIT_KILLABLE_RECV);
    if (listener < 0 && errno == EINVAL)
        listener = load(0);
    loop_watch(loop, listener, EPOLLIN, on_rename, NULL);
    return listener >= 0;
}

/* Asks the kernel what one of the guest's seccomp filters makes of each call, and makes none of
 * them. It is compiled for arm64, so that the constants here are that processor's own. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define CALLS 512
/* In a call's last argument, this makes it a question. */
#define MARK 0x70616464

extern const struct sock_fprog seccomp_usual, seccomp_nesting, seccomp_builder, seccomp_no_set_id;

static const struct {
    const char *name;
    const struct sock_fprog *program;
} filters[] = {
    {"usual", &seccomp_usual},
    {"nesting", &seccomp_nesting},
    {"builder", &seccomp_builder},
    {"no_set_id", &seccomp_no_set_id},
};

static const struct {
    const char *name;
    long call, arguments[4];
} cases[] = {
    {"clone-user", SYS_clone, {CLONE_NEWUSER}},
    {"unshare-user", SYS_unshare, {CLONE_NEWUSER}},
    {"tiocsti", SYS_ioctl, {0, TIOCSTI | 1L << 32}},
    {"tioclinux", SYS_ioctl, {0, TIOCLINUX}},
    {"socket-inet", SYS_socket, {AF_INET}},
    {"socketpair-unix", SYS_socketpair, {AF_UNIX}},
    {"socket-vsock", SYS_socket, {AF_VSOCK}},
    {"chmod-setuid", SYS_fchmodat, {0, 0, S_ISUID}},
    {"create-setgid", SYS_openat, {0, 0, O_CREAT, S_ISGID}},
    {"tmpfile-setuid", SYS_openat, {0, 0, O_TMPFILE, S_ISUID}},
    {"open-folder", SYS_openat, {0, 0, O_DIRECTORY, S_ISUID}},
};

/* Of two filters that give an errno, the later one's counts. So a question that the guest's filter
 * allows gets EDOM from this one. */
static struct sock_filter backstop[] = {
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[5])),
    BPF_JUMP(BPF_JMP | BPF_JEQ, MARK, 0, 1),
    BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EDOM),
    BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
};

static const char *decision(long call, const long *arguments)
{
    if (syscall(call, arguments[0], arguments[1], arguments[2], arguments[3], 0, MARK) == 0)
        return "pretended";
    return errno == EDOM ? "allowed" : strerrorname_np(errno);
}

int main(int argc, char **argv)
{
    const struct sock_fprog *chosen = NULL, first = {COUNT(backstop), backstop};
    for (size_t i = 0; argc == 2 && i < COUNT(filters); i++)
        if (strcmp(argv[1], filters[i].name) == 0)
            chosen = filters[i].program;
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &first) < 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, chosen) < 0) {
        perror("decide: cannot load the filter");
        return 1;
    }
    for (long call = 0; call < CALLS; call++)
        printf("%ld %s\n", call, decision(call, (const long[4]){0}));
    for (size_t i = 0; i < COUNT(cases); i++)
        printf("%s %s\n", cases[i].name, decision(cases[i].call, cases[i].arguments));
    return 0;
}

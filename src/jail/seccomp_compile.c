/* Runs at build time, and prints the sandbox's seccomp filters as C, for the processor that its
 * argument names. That may not be ours. libseccomp translates the calls' numbers, and leaves out
 * those that it lacks, but every other constant here must be the same on both.
 *
 * The main one is an allow-list: any other call gets ENOSYS, which programs take for an older
 * kernel. libseccomp cannot allow a call except for certain arguments, so those exceptions are
 * compiled as a filter of their own and placed in front. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/sched.h>
#include <seccomp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "wire/scope.h"

extern const char *const data_syscalls[], *const data_syscalls_nesting[];

/* The kernel ignores the upper half of an int argument, and so must a refusal. */
#define LOW_HALF 0xffffffffU

/* O_TMPFILE includes O_DIRECTORY, which is another bit on arm64 than on x86-64. */
#define TMPFILE_BIT (O_TMPFILE & ~O_DIRECTORY)

static uint32_t target;

typedef struct {
    int call;
    struct scmp_arg_cmp condition;
} Refusal;

/* These type into a terminal. */
static const Refusal typing[] = {
    {SCMP_SYS(ioctl), {1, SCMP_CMP_MASKED_EQ, LOW_HALF, TIOCSTI}},
    {SCMP_SYS(ioctl), {1, SCMP_CMP_MASKED_EQ, LOW_HALF, TIOCLINUX}},
};

/* A nested user namespace would bring back the kernel code that capabilities guard. */
static const Refusal nesting[] = {
    {SCMP_SYS(clone), {0, SCMP_CMP_MASKED_EQ, CLONE_NEWUSER, CLONE_NEWUSER}},
    {SCMP_SYS(unshare), {0, SCMP_CMP_MASKED_EQ, CLONE_NEWUSER, CLONE_NEWUSER}},
};

/* A builder has one uid, so these would fail. Package managers only need them to seem to work. */
static const int pretended[] = {
    SCMP_SYS(chown),     SCMP_SYS(fchown),    SCMP_SYS(lchown),    SCMP_SYS(fchownat),
    SCMP_SYS(setuid),    SCMP_SYS(setgid),    SCMP_SYS(setreuid),  SCMP_SYS(setregid),
    SCMP_SYS(setresuid), SCMP_SYS(setresgid), SCMP_SYS(setgroups),
};

/* The calls that set a file's mode, and in which argument. Those that open a file look at it only
 * if their flags, which come just before, say to create one. */
static const struct {
    int call;
    unsigned argument;
    bool opens;
} moded[] = {
    {SCMP_SYS(chmod), 1},      {SCMP_SYS(fchmod), 1},       {SCMP_SYS(fchmodat), 2},
    {SCMP_SYS(creat), 1},      {SCMP_SYS(mknod), 1},        {SCMP_SYS(mknodat), 2},
    {SCMP_SYS(open), 2, true}, {SCMP_SYS(openat), 3, true},
};

/* Families that a network namespace confines. AF_VSOCK, for one, reaches the hypervisor. */
static const int families[] = {AF_UNIX, AF_INET, AF_INET6, AF_NETLINK};

static void require(bool ok, const char *what)
{
    if (!ok) {
        fprintf(stderr, "seccomp_compile: failed at %s\n", what);
        exit(1);
    }
}

static scmp_filter_ctx new_filter(uint32_t otherwise)
{
    scmp_filter_ctx filter = seccomp_init(otherwise);
    require(filter && seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS) == 0,
            "init");
    require(!seccomp_arch_remove(filter, SCMP_ARCH_NATIVE) && !seccomp_arch_add(filter, target),
            "the processor");
    return filter;
}

static void add_refusals(scmp_filter_ctx filter, const Refusal *refusals, size_t count)
{
    for (size_t i = 0; i < count; i++)
        require(!seccomp_rule_add_array(filter, SCMP_ACT_ERRNO(EPERM), refusals[i].call, 1,
                                        &refusals[i].condition),
                "an exception");
}

static scmp_filter_ctx exceptions(bool may_nest)
{
    scmp_filter_ctx filter = new_filter(SCMP_ACT_ALLOW);
    add_refusals(filter, typing, COUNT(typing));
    add_refusals(filter, nesting, may_nest ? 0 : COUNT(nesting));
    return filter;
}

static scmp_filter_ctx builder(void)
{
    scmp_filter_ctx filter = new_filter(SCMP_ACT_ALLOW);
    for (size_t i = 0; i < COUNT(pretended); i++)
        require(!seccomp_rule_add(filter, SCMP_ACT_ERRNO(0), pretended[i], 0), "a pretence");
    return filter;
}

static struct scmp_arg_cmp has_bits(unsigned argument, scmp_datum_t bits)
{
    return (struct scmp_arg_cmp){argument, SCMP_CMP_MASKED_EQ, bits, bits};
}

/* nosuid on our mount would not stop somebody from running such a file on the host. */
static scmp_filter_ctx no_set_id(void)
{
    scmp_filter_ctx filter = new_filter(SCMP_ACT_ALLOW);
    for (size_t i = 0; i < COUNT(moded); i++) {
        for (unsigned each = 0; each < 4; each++) {
            const struct scmp_arg_cmp conditions[] = {
                has_bits(moded[i].argument, each & 1 ? S_ISUID : S_ISGID),
                has_bits(moded[i].argument - 1, each & 2 ? O_CREAT : TMPFILE_BIT),
            };
            require(!seccomp_rule_add_array(filter, SCMP_ACT_ERRNO(EPERM), moded[i].call,
                                            1 + moded[i].opens, conditions),
                    "a mode");
        }
    }
    /* Its mode is out of a filter's sight. */
    require(!seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(openat2), 0), "openat2");
    return filter;
}

static void allow(scmp_filter_ctx filter, const char *const *names)
{
    for (; *names; names++) {
        int call = seccomp_syscall_resolve_name(*names);
        require(call != __NR_SCMP_ERROR && !seccomp_rule_add(filter, SCMP_ACT_ALLOW, call, 0),
                *names);
    }
}

static scmp_filter_ctx allow_list(bool may_nest)
{
    scmp_filter_ctx filter = new_filter(SCMP_ACT_ERRNO(ENOSYS));
    /* As a binary tree it loads four times faster than as a list. */
    require(seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2) == 0, "optimize");
    allow(filter, data_syscalls);
    if (may_nest)
        allow(filter, data_syscalls_nesting);
    for (size_t i = 0; i < COUNT(families); i++) {
        struct scmp_arg_cmp family = {0, SCMP_CMP_EQ, (scmp_datum_t)families[i], 0};
        require(
            !seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, SCMP_SYS(socket), 1, &family) &&
                !seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, SCMP_SYS(socketpair), 1, &family),
            "a socket family");
    }
    return filter;
}

/* With `falls_through`, what the filter would allow goes on to the one printed after it. */
static void print_filter(scmp_filter_ctx filter, bool falls_through)
{
    static struct sock_filter code[BPF_MAXINSNS];
    FILE *file = tmpfile();
    require(file && seccomp_export_bpf(filter, fileno(file)) == 0, "export");
    rewind(file);
    size_t count = fread(code, sizeof *code, COUNT(code), file);
    fclose(file);
    seccomp_release(filter);

    for (size_t i = 0; i < count; i++) {
        struct sock_filter step = code[i];
        if (falls_through && step.code == (BPF_RET | BPF_K) && step.k == SCMP_ACT_ALLOW)
            step = (struct sock_filter)BPF_STMT(BPF_JMP | BPF_JA, (uint32_t)(count - i - 1));
        printf("    {%#x, %u, %u, %#x},\n", step.code, step.jt, step.jf, step.k);
    }
}

/* `front` may be NULL. */
static void print_program(const char *name, scmp_filter_ctx front, scmp_filter_ctx filter)
{
    printf("static struct sock_filter %s[] = {\n", name);
    if (front)
        print_filter(front, true);
    print_filter(filter, false);
    printf("};\nconst struct sock_fprog seccomp_%1$s = {sizeof %1$s / sizeof *%1$s, %1$s};\n",
           name);
}

int main(int argc, char **argv)
{
    target = argc == 2 ? seccomp_arch_resolve_name(argv[1]) : 0;
    require(target != 0, "the processor's name");
    puts("#include <linux/filter.h>");
    print_program("usual", exceptions(false), allow_list(false));
    print_program("nesting", exceptions(true), allow_list(true));
    print_program("builder", NULL, builder());
    print_program("no_set_id", NULL, no_set_id());
    return fflush(stdout) != 0;
}

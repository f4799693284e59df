/* Runs at build time, and prints the sandbox's seccomp filter as C.
 *
 * The filter is an allow-list: any other call gets ENOSYS, which programs take for an older
 * kernel. libseccomp cannot allow a call except for certain arguments, so those exceptions are
 * compiled as a filter of their own and placed in front. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/sched.h>
#include <seccomp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "wire/scope.h"

extern const char *const data_syscalls[];

/* The kernel ignores the upper half of an int argument, and so must a refusal. */
#define LOW_HALF 0xffffffffU

static const struct {
    int call;
    struct scmp_arg_cmp condition;
} refused[] = {
    /* A nested user namespace would bring back the kernel code that capabilities guard. */
    {SCMP_SYS(clone), {0, SCMP_CMP_MASKED_EQ, CLONE_NEWUSER, CLONE_NEWUSER}},
    {SCMP_SYS(unshare), {0, SCMP_CMP_MASKED_EQ, CLONE_NEWUSER, CLONE_NEWUSER}},
    /* These type into a terminal. */
    {SCMP_SYS(ioctl), {1, SCMP_CMP_MASKED_EQ, LOW_HALF, TIOCSTI}},
    {SCMP_SYS(ioctl), {1, SCMP_CMP_MASKED_EQ, LOW_HALF, TIOCLINUX}},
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
    return filter;
}

static scmp_filter_ctx exceptions(void)
{
    scmp_filter_ctx filter = new_filter(SCMP_ACT_ALLOW);
    for (size_t i = 0; i < COUNT(refused); i++)
        require(!seccomp_rule_add_array(filter, SCMP_ACT_ERRNO(EPERM), refused[i].call, 1,
                                        &refused[i].condition),
                "an exception");
    return filter;
}

static scmp_filter_ctx allow_list(void)
{
    scmp_filter_ctx filter = new_filter(SCMP_ACT_ERRNO(ENOSYS));
    /* As a binary tree it loads four times faster than as a list. */
    require(seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2) == 0, "optimize");
    for (const char *const *name = data_syscalls; *name; name++) {
        int call = seccomp_syscall_resolve_name(*name);
        require(call != __NR_SCMP_ERROR, *name);
        /* A negative number is a call that only other architectures have. */
        require(call < 0 || seccomp_rule_add(filter, SCMP_ACT_ALLOW, call, 0) == 0, *name);
    }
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

int main(void)
{
    puts("#include <linux/filter.h>\nstatic struct sock_filter code[] = {");
    print_filter(exceptions(), true);
    print_filter(allow_list(), false);
    puts("};\nconst struct sock_fprog seccomp_program = {sizeof code / sizeof *code, code};");
    return fflush(stdout) != 0;
}

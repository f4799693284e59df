#include "provider/native/cgroup.h"

#include <signal.h>
#include <sys/prctl.h>

#include "base/child.h"
#include "unit.h"

TEST(only_the_engine_and_its_client_are_moved)
{
    g_autofree char *client = g_file_read_link("/proc/self/exe", NULL);
    pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        pause();
        _exit(0);
    }
    g_assert_cmpint(pid, >, 0);
    g_autofree char *us = g_strdup_printf("%d", getpid()), *other = g_strdup_printf("%d", pid);

    g_assert_true(cgroup_members_are_ours((char *[]){us, NULL}, client));
    g_assert_true(cgroup_members_are_ours((char *[]){other, us, NULL}, client));
    g_assert_false(cgroup_members_are_ours((char *[]){other, us, NULL}, "/usr/bin/paddock"));
    /* A process of another pid namespace is listed as 0. */
    g_assert_false(cgroup_members_are_ours((char *[]){us, "0", NULL}, client));
    g_assert_false(cgroup_members_are_ours((char *[]){NULL}, client));
    kill(pid, SIGKILL);
    child_reap(pid);
}

#include "guest/family.h"

#include <signal.h>
#include <stdbool.h>
#include <sys/resource.h>

#include "guest/identity.h"
#include "wire/scope.h"

/* A pass finds what was forked behind the one before it. */
#define PASSES_MAX 64

Family family_new(void)
{
    static uint32_t count;
    return (Family)getpid() << 32 | ++count;
}

void family_join(Family family)
{
    setrlimit(RLIMIT_LOCKS, &(struct rlimit){family, RLIM_INFINITY});
}

bool process_is_ours(pid_t pid)
{
    return pid > 0 && pid != getpid() && (kill(pid, 0) == 0 || errno != EPERM);
}

pid_t next_process(DIR *proc)
{
    for (const struct dirent *entry; proc && (entry = readdir(proc));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (process_is_ours(pid))
            return pid;
    }
    return 0;
}

/* The dead are given another mark, so that a pass which finds none is the last. The kill comes
 * first, because from then on it can fork no child with that other mark. */
static bool kill_some(Family family)
{
    auto_closedir DIR *proc = opendir("/proc");
    bool found = false;
    for (pid_t pid; (pid = next_process(proc));) {
        struct rlimit mark;
        if (prlimit(pid, RLIMIT_LOCKS, NULL, &mark) < 0 || mark.rlim_cur != family)
            continue;
        kill(pid, SIGKILL);
        prlimit(pid, RLIMIT_LOCKS, &(struct rlimit){0, 0}, NULL);
        found = true;
    }
    return found;
}

void family_kill(Family family)
{
    identity_set_guard(false);
    for (int pass = 0; pass < PASSES_MAX && kill_some(family); pass++)
        continue;
    identity_set_guard(true);
}

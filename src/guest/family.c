#include "guest/family.h"

#include <signal.h>
#include <sys/resource.h>

#include "guest/proc.h"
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

/* prlimit(2) goes by the real uid, which in place is not the workload's. */
static Family family_of(pid_t pid)
{
    Facts limits;
    facts_read_process(&limits, pid, "limits");
    return facts_number(&limits, "\nMax file locks");
}

/* One that has been killed can fork no more, so a pass which finds no new one is the last. */
static bool kill_some(Family family, Buffer *killed)
{
    auto_closedir DIR *proc = opendir("/proc");
    bool found = false;
    for (pid_t pid; (pid = next_process(proc));)
        found |= family_of(pid) == family && kill(pid, SIGKILL) == 0 && pids_add(killed, pid);
    return found;
}

void family_kill(Family family)
{
    auto_buffer Buffer killed = {0};
    for (int pass = 0; pass < PASSES_MAX && kill_some(family, &killed); pass++)
        continue;
}

#include "guest/freeze.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "guest/identity.h"
#include "guest/proc.h"
#include "wire/io.h"
#include "wire/scope.h"

#define PATIENCE_MS 10000
#define PASS_PAUSE_US 500

static Buffer stopped; /* Of pid_t, in the order in which they were. */

typedef struct {
    char state;
    pid_t parent;
    unsigned long long pending; /* Its signals, as bits. */
    uint64_t threads;
} Sighting;

static Sighting look_at_thread(pid_t pid)
{
    Facts status;
    if (!facts_read_process(&status, pid, "status"))
        return (Sighting){'X'};
    return (Sighting){
        .state = *facts_find(&status, "\nState:\t"),
        .parent = (pid_t)facts_number(&status, "\nPPid:"),
        .pending = strtoull(facts_find(&status, "\nShdPnd:"), NULL, 16),
        .threads = facts_number(&status, "\nThreads:"),
    };
}

/* A process whose first thread has ended shows as a zombie, while the others run on. */
static Sighting look_at(pid_t pid)
{
    Sighting process = look_at_thread(pid);
    if (process.state != 'Z' || process.threads < 2)
        return process;
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    auto_closedir DIR *threads = opendir(path);
    for (pid_t thread; (thread = next_process(threads));)
        if (thread != pid)
            return look_at_thread(thread);
    return process;
}

/* One that waits in the kernel, as for a child of vfork, stops as soon as it comes out. */
static bool is_still(Sighting process)
{
    return strchr("TtZX", process.state) ||
           (process.state == 'D' && process.pending >> (SIGSTOP - 1) & 1);
}

/* Returns whether all were still already. */
static bool stop_next_generation(void)
{
    auto_closedir DIR *proc = opendir("/proc");
    bool are_still = proc != NULL;
    for (pid_t pid; (pid = next_process(proc));) {
        Sighting process = look_at(pid);
        if (is_still(process))
            continue;
        are_still = false;
        if ((!process_is_ours(process.parent) || is_still(look_at(process.parent))) &&
            kill(pid, SIGSTOP) == 0)
            pids_add(&stopped, pid);
    }
    return are_still;
}

bool freeze_all(void)
{
    for (int64_t deadline = now_ms() + PATIENCE_MS; identity_owns_all() && now_ms() < deadline;
         usleep(PASS_PAUSE_US))
        if (stop_next_generation())
            return true;
    freeze_lift();
    return false;
}

void freeze_lift(void)
{
    for (pid_t pid; stopped.size; kill(pid, SIGCONT)) {
        stopped.size -= sizeof pid;
        memcpy(&pid, stopped.data + stopped.size, sizeof pid);
    }
}

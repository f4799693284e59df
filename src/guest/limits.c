#include "guest/limits.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/timerfd.h>

#include "guest/identity.h"
#include "guest/proc.h"
#include "wire/io.h"
#include "wire/scope.h"

/* The next look comes before memory that is filled at this rate could pass the limit. */
#define FASTEST_BYTES_PER_MS ((uint64_t)4 << 20)
#define SOONEST_MS 5
#define LATEST_MS 500
/* Looking may take no more than this share of a CPU. */
#define LOOKS_PER_PAUSE 10
/* Time for a process that was killed to give its memory back. */
#define AFTER_KILL_MS 100

static GuestLimits limits;
static int timer = -1;
static uint32_t kills, earlier_kills;

typedef struct {
    const char *file;
    const char *fields[4];
} Gauge;

/* The first is cheap, but counts a page once for each process that shares it. */
static const Gauge rough = {"status", {"\nRssAnon:", "\nRssShmem:", "\nVmSwap:"}};
static const Gauge exact = {"smaps_rollup", {"\nPss_Anon:", "\nPss_Shmem:", "\nSwapPss:"}};

static uint64_t bytes_of(pid_t pid, const Gauge *gauge)
{
    Facts facts;
    if (!facts_read_process(&facts, pid, gauge->file))
        return gauge == &exact ? bytes_of(pid, &rough) : 0;
    uint64_t total = 0;
    for (const char *const *field = gauge->fields; *field; field++)
        total += facts_number(&facts, *field) << 10;
    return total;
}

typedef struct {
    uint64_t total, most;
    pid_t largest; /* 0 if there is no process. */
} Use;

static Use measure(const Gauge *gauge)
{
    Use use = {0};
    auto_closedir DIR *proc = opendir("/proc");
    for (pid_t pid; (pid = next_process(proc));) {
        uint64_t bytes = bytes_of(pid, gauge);
        use.total += bytes;
        if (bytes >= use.most)
            use = (Use){use.total, bytes, pid};
    }
    return use;
}

static void look_in(uint64_t ms)
{
    struct itimerspec once = {.it_value = {(time_t)(ms / 1000), (long)(ms % 1000) * 1000000}};
    timerfd_settime(timer, 0, &once, NULL);
}

static void look(void *data)
{
    if (read(timer, &(uint64_t){0}, sizeof(uint64_t)) < 0)
        return;
    int64_t started = now_ms();
    Use use = measure(&rough);
    if (use.total > limits.memory)
        use = measure(&exact);
    if (use.total > limits.memory) {
        kills += kill(use.largest, SIGKILL) == 0;
        look_in(AFTER_KILL_MS);
    } else if (use.largest) {
        uint64_t safe = (limits.memory - use.total) / FASTEST_BYTES_PER_MS;
        uint64_t thrifty = SOONEST_MS + (uint64_t)(now_ms() - started) * LOOKS_PER_PAUSE;
        safe = safe < LATEST_MS ? safe : LATEST_MS;
        look_in(safe > thrifty ? safe : thrifty);
    }
}

void limits_wake(void)
{
    struct itimerspec pending;
    if (timerfd_gettime(timer, &pending) == 0 && !pending.it_value.tv_sec &&
        !pending.it_value.tv_nsec)
        look_in(SOONEST_MS);
}

static uint32_t kills_in(const char *path)
{
    Facts events;
    facts_read(&events, path);
    return (uint32_t)facts_number(&events, "\noom_kill ");
}

/* With nothing to watch for, it is a container's cgroup that enforces the limit. */
static uint32_t kernel_kills(void)
{
    return limits.memory ? 0
                         : kills_in("/sys/fs/cgroup/memory.events") +
                               kills_in("/sys/fs/cgroup/memory/memory.oom_control");
}

uint32_t limits_kills(void)
{
    return kills + kernel_kills() - earlier_kills;
}

bool limits_set(Loop *loop, const GuestLimits *given)
{
    limits = *given;
    earlier_kills = getpid() == 1 ? 0 : kernel_kills();
    if (!limits.memory || !identity_owns_all())
        return true;
    timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    loop_watch(loop, timer, EPOLLIN, look, NULL);
    return timer >= 0;
}

/* Even under a quota, since build tools start as many jobs as they see CPUs. */
static void narrow_cpus(void)
{
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof cpus, &cpus) < 0 || (uint32_t)CPU_COUNT(&cpus) <= limits.cpus)
        return;
    uint32_t count = (uint32_t)CPU_COUNT(&cpus), rank = count - limits.first_cpu % count;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &cpus) && rank++ % count >= limits.cpus)
            CPU_CLR(cpu, &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
}

void limits_submit(void)
{
    if (!limits.cpus)
        return;
    narrow_cpus();
    /* This fails only where the limit is lower already. */
    if (limits.processes)
        setrlimit(RLIMIT_NPROC, &(struct rlimit){limits.processes, limits.processes});
    /* When memory runs out, the kernel should end anything rather than the guest. The file is ours
     * only once we are dumpable, which the coming exec would make us anyway. */
    prctl(PR_SET_DUMPABLE, 1);
    auto_close int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    dprintf(score, "500");
}

#include "guest/family.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "wire/scope.h"

/* A pass finds what was forked behind the one before it. */
#define PASSES_MAX 64
#define MARK_LINE "\nMax file locks"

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

/* prlimit(2) goes by the real uid, which in place is not the workload's. */
static Family family_of(pid_t pid)
{
    char path[64], text[4096] = {0};
    snprintf(path, sizeof path, "/proc/%d/limits", pid);
    auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);
    const char *line = read(fd, text, sizeof text - 1) > 0 ? strstr(text, MARK_LINE) : NULL;
    return line ? strtoull(line + strlen(MARK_LINE), NULL, 10) : 0;
}

bool pids_add(Buffer *pids, pid_t pid)
{
    for (size_t at = 0; at < pids->size; at += sizeof pid)
        if (memcmp(pids->data + at, &pid, sizeof pid) == 0)
            return false;
    put_bytes(pids, &pid, sizeof pid);
    return true;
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

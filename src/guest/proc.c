#include "guest/proc.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "wire/scope.h"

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

bool pids_add(Buffer *pids, pid_t pid)
{
    for (size_t at = 0; at < pids->size; at += sizeof pid)
        if (memcmp(pids->data + at, &pid, sizeof pid) == 0)
            return false;
    put_bytes(pids, &pid, sizeof pid);
    return true;
}

bool facts_read(Facts *facts, const char *path)
{
    auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd < 0 ? -1 : read(fd, facts->text, sizeof facts->text - 1);
    facts->text[got > 0 ? got : 0] = '\0';
    return got > 0;
}

bool facts_read_process(Facts *facts, pid_t pid, const char *file)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, file);
    return facts_read(facts, path);
}

const char *facts_find(const Facts *facts, const char *label)
{
    const char *line = strstr(facts->text, label);
    return line ? line + strlen(label) : "0";
}

uint64_t facts_number(const Facts *facts, const char *label)
{
    return strtoull(facts_find(facts, label), NULL, 10);
}

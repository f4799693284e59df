#include "jail/ids.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "jail/check.h"
#include "wire/scope.h"

static int open_proc(pid_t pid, const char *name, int flags)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return check(open(path, flags | O_CLOEXEC), STAGE_IDS, "open", name);
}

static void write_proc(pid_t pid, const char *name, const char *text)
{
    auto_close int fd = open_proc(pid, name, O_WRONLY);
    check(write(fd, text, strlen(text)), STAGE_IDS, "write", name);
}

static void map_one(pid_t pid, const char *name, uint32_t inside, uint32_t outside)
{
    char line[64];
    snprintf(line, sizeof line, "%u %u 1", inside, outside);
    write_proc(pid, name, line);
}

void ids_map(pid_t pid, Ids inside, Ids outside)
{
    write_proc(pid, "setgroups", "deny");
    map_one(pid, "uid_map", inside.uid, outside.uid);
    map_one(pid, "gid_map", inside.gid, outside.gid);
}

int ids_namespace(Ids inside, Ids outside)
{
    int alive[2];
    check(pipe2(alive, O_CLOEXEC), STAGE_IDS, "make", "a pipe");
    pid_t pid = check(syscall(SYS_clone, CLONE_NEWUSER | SIGCHLD, 0, 0, 0, 0), STAGE_NAMESPACES,
                      "create", "a namespace");
    if (pid == 0) {
        close(alive[1]);
        _exit(read(alive[0], &(char){0}, 1) != 0);
    }
    ids_map(pid, inside, outside);
    int namespace = open_proc(pid, "ns/user", O_RDONLY);
    close(alive[0]);
    close(alive[1]);
    waitpid(pid, NULL, 0);
    return namespace;
}

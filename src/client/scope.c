#include "client/scope.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/child.h"
#include "base/files.h"
#include "base/string_sets.h"
#include "wire/scope.h"

#define SYSTEM_PATH "/usr/bin:/bin:/run/current-system/sw/bin"

bool scope_wrap(char ***argv, char ***environment)
{
    bool is_root = geteuid() == 0;
    g_autofree char *runtime = g_strdup_printf("/run/user/%u", geteuid());
    g_autofree char *manager =
        g_build_filename(is_root ? "/run" : runtime, "systemd/private", NULL);
    g_autofree char *program = program_find("systemd-run", SYSTEM_PATH);
    if (!program || access("/sys/fs/cgroup/cgroup.controllers", F_OK) < 0 ||
        access(manager, W_OK) < 0)
        return false;

    /* systemd's usual limit on tasks would let a few full sandboxes leave the engine no thread. */
    g_autoptr(GStrvBuilder) wrapped = g_strv_builder_new();
    g_strv_builder_add_many(wrapped, program, is_root ? "--system" : "--user", "--scope", "--quiet",
                            "--collect", "--description=Paddock's engine",
                            "--property=Delegate=yes", "--property=TasksMax=infinity", "--", NULL);
    g_strv_builder_addv(wrapped, (const char **)*argv);
    g_strfreev(*argv);
    *argv = g_strv_builder_end(wrapped);
    if (!is_root)
        *environment = g_environ_setenv(*environment, "XDG_RUNTIME_DIR", runtime, TRUE);
    return true;
}

/* flock(1) waits for the engine's lock on the state folder, and ends as soon as it has that. */
void scope_hold_login(int state)
{
    g_autofree char *detach = program_find("setsid", SYSTEM_PATH);
    auto_close int folder = openat(state, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (geteuid() == 0 || !detach || folder < 0)
        return;
    ChildSpec spec = {
        .argv = STRV(detach, "--fork", "flock", "--shared", "0"),
        .environment = STRV("PATH=" SYSTEM_PATH),
        .fds = {folder, -1, -1, -1},
    };
    pid_t pid = child_start(&spec, NULL);
    if (pid > 0)
        child_reap(pid);
}

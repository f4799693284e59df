#include "client/scope.h"

#include <unistd.h>

#include "base/files.h"

void scope_wrap(char ***argv, char ***environment)
{
    bool is_root = geteuid() == 0;
    g_autofree char *runtime = g_strdup_printf("/run/user/%u", geteuid());
    g_autofree char *manager =
        g_build_filename(is_root ? "/run" : runtime, "systemd/private", NULL);
    g_autofree char *program =
        program_find("systemd-run", "/usr/bin:/bin:/run/current-system/sw/bin");
    if (!program || access("/sys/fs/cgroup/cgroup.controllers", F_OK) < 0 ||
        access(manager, W_OK) < 0)
        return;

    g_autoptr(GStrvBuilder) wrapped = g_strv_builder_new();
    g_strv_builder_add_many(wrapped, program, is_root ? "--system" : "--user", "--scope", "--quiet",
                            "--collect", "--description=Paddock's engine",
                            "--property=Delegate=yes", "--", NULL);
    g_strv_builder_addv(wrapped, (const char **)*argv);
    g_strfreev(*argv);
    *argv = g_strv_builder_end(wrapped);
    if (!is_root)
        *environment = g_environ_setenv(*environment, "XDG_RUNTIME_DIR", runtime, TRUE);
}

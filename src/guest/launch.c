#include "guest/launch.h"

#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "guest/limits.h"
#include "wire/scope.h"

/* A command may have deleted the folder or locked it, and no command could mend that if this
 * failed. */
static bool enter_folder(const char *folder)
{
    if (chdir(folder) == 0)
        return true;
    for (const char *end = folder; *end;) {
        end = strchrnul(end + 1, '/');
        auto_free char *path = must(strndup(folder, (size_t)(end - folder)));
        if (mkdir(path, 0777) < 0 && access(path, X_OK) < 0)
            chmod(path, 0755);
    }
    return chdir(folder) == 0;
}

void launch_command(const Launch *launch)
{
    closefrom(STDERR_FILENO + 1);
    limits_submit();
    sigset_t none;
    sigemptyset(&none);
    signal(SIGPIPE, SIG_DFL);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (!enter_folder(launch->folder)) {
        dprintf(STDERR_FILENO, "paddock: cannot enter %s: %s\n", launch->folder, strerror(errno));
        _exit(EXIT_SANDBOX);
    }
    environ = (char **)launch->environment; /* execvp searches this PATH. */
    execvp(launch->argv[0], (char **)launch->argv);
    bool missing = errno == ENOENT;
    dprintf(STDERR_FILENO, "paddock: %s: %s\n", launch->argv[0],
            missing ? "command not found" : strerror(errno));
    _exit(missing ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

void launch_complain(int fd)
{
    dprintf(fd, "paddock: cannot start a process: %s\n", strerror(errno));
}

int launch_status(int status)
{
    return WIFSIGNALED(status) ? EXIT_SIGNAL + WTERMSIG(status) : WEXITSTATUS(status);
}

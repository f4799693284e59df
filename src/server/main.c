/* paddockd: the engine, and those parts of the clients that need its libraries. */
#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <sys/pidfd.h>

#include "base/string_sets.h"
#include "rootfs/import.h"
#include "server/connect/connect.h"
#include "server/keeping.h"
#include "server/life.h"
#include "server/mcp/door.h"
#include "store/names.h"
#include "store/store.h"
#include "wire/call_protocol.h"
#include "wire/io.h"
#include "wire/scope.h"

static int unpack(void)
{
    g_autoptr(GError) error = NULL;
    /* libarchive gives no name for a file that it cannot spell in the locale. */
    setlocale(LC_CTYPE, "C.UTF-8");
    if (!rootfs_import(STDIN_FILENO, &error))
        fprintf(stderr, "%s\n", error->message);
    return error != NULL;
}

static int print_names(const char *state)
{
    g_autofree char *file = g_build_filename(state, STORE_FILE, NULL);
    g_autoptr(json_t) names = store_peek_names(file);
    return json_dumpf(names, stdout, 0) != 0;
}

/* What follows may outlast the call that started it, so the client is left no child to wait for.
 * There is no thread yet. */
static void leave_parent(void)
{
    auto_close int parent = pidfd_open(getpid(), 0);
    pid_t pid = fork();
    if (pid < 0)
        perror("paddockd: cannot fork");
    if (pid != 0)
        _exit(pid < 0);
    /* An engine divides its cgroup only if no other process but `paddock` is there. */
    if (parent >= 0)
        io_wait(parent, POLLIN, &wait_forever);
}

static int connect_to(const char *url)
{
    leave_parent();
    signal(SIGPIPE, SIG_IGN);
    connect_serve(url, CONNECT_FD);
    return 0;
}

static int keep(const char *folder, const char *settings_file, bool is_temporary)
{
    leave_parent();
    auto_close int signals = life_prepare_process();
    keeping_serve(folder, settings_file, is_temporary, signals);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc == 3 && g_str_equal(argv[1], "connect") && fcntl(CONNECT_FD, F_SETFD, FD_CLOEXEC) == 0)
        return connect_to(argv[2]);
    if (argc == 4 && g_strv_contains(STRV("private", "temporary"), argv[1]) &&
        fcntl(KEEPER_FD, F_SETFD, FD_CLOEXEC) == 0)
        return keep(argv[2], argv[3], g_str_equal(argv[1], "temporary"));
    if (argc == 2 && g_str_equal(argv[1], "unpack"))
        return unpack();
    if (argc == 3 && g_str_equal(argv[1], "names"))
        return print_names(argv[2]);
    if (argc == 3 && g_str_equal(argv[1], "mcp"))
        return mcp_stdio_serve(argv[2]);
    int ready = ENGINE_READY_FD;
    if (argc != 4 || !g_str_equal(argv[1], "engine") || fcntl(ready, F_SETFD, FD_CLOEXEC) < 0) {
        fputs("usage: paddockd engine|private|temporary STATE_FOLDER SETTINGS_FILE\n"
              "       paddockd connect URL\n"
              "`paddock` starts this program when it needs it.\n",
              stderr);
        return 2;
    }
    leave_parent();
    g_autoptr(GError) error = NULL;
    if (life_run(argv[2], argv[3], &ready, &error))
        return 0;
    dprintf(ready, "%s", error->message);
    return 1;
}

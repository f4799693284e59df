#include "cli/shell/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/terminal.h"

#define CHARACTER_BYTES_MAX 4

typedef enum { TAKES_NOTHING, TAKES_OUTPUT, TAKES_BOTH } Taking;

/* Prints all but a character that is not complete yet. */
static void show(GString *pending, bool is_last)
{
    const char *end = pending->str + pending->len, *last = g_utf8_find_prev_char(pending->str, end);
    bool holds_back = !is_last && last && end - last < CHARACTER_BYTES_MAX &&
                      end - last < g_utf8_skip[(guchar)*last];
    size_t size = (size_t)((holds_back ? last : end) - pending->str);
    g_autoptr(GString) safe = g_string_new(NULL);
    append_printable(safe, pending->str, size, "\n\t");
    fputs(safe->str, stdout);
    fflush(stdout);
    g_string_erase(pending, 0, (gssize)size);
}

static void collect(int fd, GString *output, bool shows)
{
    char chunk[4096];
    bool is_in_line = false;
    for (ssize_t got; (got = read(fd, chunk, sizeof chunk)) > 0 || (got < 0 && errno == EINTR);) {
        g_string_append_len(output, chunk, MAX(got, 0));
        is_in_line = got > 0 ? chunk[got - 1] != '\n' : is_in_line;
        if (shows)
            show(output, false);
    }
    if (shows)
        show(g_string_append(output, is_in_line ? "\n" : ""), true);
}

/* Returns its status as a shell has it, or -1. `fed` is its stdin, or -1. */
static int run(GPtrArray *argv, int fed, Taking taking, GString *output, GError **error)
{
    int ends[2] = {-1, -1}, status = 0;
    if (taking && pipe2(ends, O_CLOEXEC) < 0) {
        fail_errno(error, "cannot run paddock");
        return -1;
    }
    g_ptr_array_add(argv, NULL);
    fflush(stdout);
    GPid pid;
    /* A script's later lines are ours to read, and not the command's. */
    GSpawnFlags input = fed < 0 && isatty(STDIN_FILENO) ? G_SPAWN_CHILD_INHERITS_STDIN : 0;
    bool has_started = g_spawn_async_with_fds(
        NULL, (char **)argv->pdata, NULL, G_SPAWN_DO_NOT_REAP_CHILD | input, NULL, NULL, &pid, fed,
        ends[1], taking == TAKES_BOTH ? ends[1] : -1, error);
    if (taking) {
        close(ends[1]);
        collect(ends[0], output, taking == TAKES_BOTH);
        close(ends[0]);
    }
    while (has_started && waitpid(pid, &status, 0) < 0 && errno == EINTR)
        continue;
    return !has_started ? -1 : WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

bool spawn_in_front(GPtrArray *argv, GError **error)
{
    return run(argv, -1, TAKES_NOTHING, NULL, error) == 0;
}

bool spawn_fed(GPtrArray *argv, const char *text, GError **error)
{
    int fd = memfd_create("message", MFD_CLOEXEC);
    bool is_done = fd >= 0 && pwrite(fd, text, strlen(text), 0) == (ssize_t)strlen(text)
                       ? run(argv, fd, TAKES_NOTHING, NULL, error) == 0
                       : fail_errno(error, "cannot pass the message on");
    if (fd >= 0)
        close(fd);
    return is_done;
}

char *spawn_for_line(GPtrArray *argv, GError **error)
{
    g_autoptr(GString) output = g_string_new(NULL);
    return run(argv, -1, TAKES_OUTPUT, output, error) == 0 ? g_strdup(g_strchomp(output->str))
                                                           : NULL;
}

bool spawn_made_harmless(GPtrArray *argv, GError **error)
{
    g_autoptr(GString) pending = g_string_new(NULL);
    int status = run(argv, -1, TAKES_BOTH, pending, error);
    if (status > 0)
        print_line(stdout, DIM, "The command ended with status %d.", status);
    return status == 0;
}

#include "cli/input.h"

#include <signal.h>
#include <termios.h>
#include <unistd.h>

#include "cli/terminal.h"

static struct termios usual;

GString *input_read_all(FILE *file, size_t most)
{
    GString *content = g_string_new(NULL);
    char chunk[16 << 10];
    for (size_t got; content->len <= most && (got = fread(chunk, 1, sizeof chunk, file));)
        g_string_append_len(content, chunk, (gssize)got);
    return content;
}

char input_read_key(const char *prompt)
{
    if (tcgetattr(STDIN_FILENO, &usual) < 0)
        return '\0';
    struct termios keys = usual;
    keys.c_lflag &= ~(tcflag_t)(ICANON | ECHO | ISIG);
    keys.c_cc[VMIN] = 1;
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &keys);
    print_styled(stdout, BOLD, "%s", prompt);
    fflush(stdout);
    char key;
    ssize_t got = read(STDIN_FILENO, &key, 1);
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &usual);
    return got == 1 ? key : '\0';
}

static void restore_and_die(int number)
{
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &usual);
    signal(number, SIG_DFL);
    raise(number);
}

/* No key may leave the terminal without its echo, so Ctrl-C is caught and the other two are off. */
char *input_read_hidden(const char *prompt)
{
    if (tcgetattr(STDIN_FILENO, &usual) < 0)
        return NULL;
    struct termios hidden = usual;
    hidden.c_lflag &= ~(tcflag_t)ECHO;
    hidden.c_cc[VQUIT] = hidden.c_cc[VSUSP] = _POSIX_VDISABLE;
    sighandler_t on_interrupt = signal(SIGINT, restore_and_die);
    sighandler_t on_termination = signal(SIGTERM, restore_and_die);
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &hidden);
    fputs(prompt, stderr);
    char line[TYPED_LINE_MAX + 1];
    bool has_line = fgets(line, sizeof line, stdin);
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &usual);
    signal(SIGINT, on_interrupt);
    signal(SIGTERM, on_termination);
    fputc('\n', stderr);
    return g_strdup(has_line ? line : "");
}

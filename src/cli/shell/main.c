/* paddock-shell: what `paddock` alone runs. It is a program of its own so that no other command
 * pays for loading libedit. */
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/state.h"
#include "cli/help.h"
#include "cli/shell/editor.h"
#include "cli/shell/shell.h"
#include "cli/terminal.h"

/* Not SIG_IGN, which the commands would inherit. */
static void pass_over(int number)
{
}

/* Of a pasted text, no line is a command, whatever it begins with. */
static bool is_message(const char *entry)
{
    return strchr(entry, '\n') || (*entry != '!' && !shell_is_command(entry));
}

/* As in //review, which is for the agent's own /review. */
static bool is_escaped(const char *entry)
{
    return g_str_has_prefix(entry, "//") && g_ascii_isalnum(entry[2]) &&
           shell_is_command(entry + 1);
}

/* A message goes on after a backslash, and through lines that have come with it: a paste is not
 * marked by every terminal, nor by any while a turn runs. Ctrl-C discards all of it. */
static char *read_entry(Editor *editor, const Shell *shell)
{
    g_autofree char *prompt =
        g_strdup_printf("%s> ", shell->workspace ? shell->workspace : "paddock");
    g_autofree char *first = editor_read(editor, prompt);
    GString *entry = first ? g_string_new(first) : NULL;
    while (entry && entry->len && is_message(first)) {
        bool goes_on = entry->str[entry->len - 1] == '\\';
        g_autofree char *line = goes_on || editor_has_more() ? editor_read(editor, "... ") : NULL;
        if (!line)
            break;
        g_string_append_printf(g_string_truncate(entry, entry->len - goes_on), "\n%s", line);
        if (editor_was_interrupted(editor))
            g_string_truncate(entry, 0);
    }
    return entry ? g_string_free(entry, FALSE) : NULL;
}

static bool take(Shell *shell, const char *entry)
{
    g_autoptr(GError) error = NULL;
    bool is_done =
        !*entry || (is_message(entry) ? shell_send(shell, entry + is_escaped(entry), &error)
                    : *entry == '!'   ? shell_execute(shell, entry + 1, &error)
                                      : shell_obey(shell, entry, &error));
    if (error) {
        fflush(stdout);
        print_line(stderr, RED, "paddock: %s.", error->message);
    }
    return is_done;
}

int main(void)
{
    sigaction(SIGINT, &(struct sigaction){.sa_handler = pass_over}, NULL);
    sigaction(SIGQUIT, &(struct sigaction){.sa_handler = pass_over}, NULL);
    g_setenv(IN_SHELL_VARIABLE, "1", TRUE);
    g_autofree char *programs = program_folder(), *state = state_default_folder();
    g_autofree char *program = g_build_filename(programs, "paddock", NULL),
                    *history = g_build_filename(state, "history", NULL);
    Shell shell = {client_new(NULL, programs), program};
    Editor *editor = editor_open(history, shell_complete, &shell);
    bool is_interactive = isatty(STDIN_FILENO), has_read = false, has_failed = false;
    if (is_interactive) {
        puts("Paddock " PADDOCK_VERSION ". Type a message for the agent, or /help.");
        shell_use(&shell, NULL, NULL); /* As anywhere, a folder's only workspace needs no naming. */
    }

    for (char *entry; !shell.is_done && (entry = read_entry(editor, &shell)); g_free(entry)) {
        has_read = true;
        has_failed |= !take(&shell, g_strstrip(entry));
    }
    if (!is_interactive && !has_read)
        help_overview(stdout);
    client_free(shell.client);
    g_free(shell.workspace);
    g_free(shell.harness);
    g_free(shell.model);
    return has_failed && !is_interactive;
}

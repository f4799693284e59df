#include <signal.h>
#include <termios.h>
#include <unistd.h>

#include "cli/actions.h"
#include "cli/columns.h"
#include "cli/terminal.h"

/* More than the engine takes, which then says so. */
#define READ_MAX 8192

static struct termios echoing;

static void restore_and_die(int number)
{
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &echoing);
    signal(number, SIG_DFL);
    raise(number);
}

static void read_hidden(const char *kind, char secret[READ_MAX])
{
    struct termios quiet = echoing;
    quiet.c_lflag = (quiet.c_lflag & ~(tcflag_t)ECHO) | ECHONL;
    sighandler_t on_interrupt = signal(SIGINT, restore_and_die);
    sighandler_t on_termination = signal(SIGTERM, restore_and_die);
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &quiet);
    fprintf(stderr, "Paste the %s (it is not shown): ", g_str_equal(kind, "git") ? "token" : "key");
    if (!fgets(secret, READ_MAX, stdin))
        fputc('\n', stderr);
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &echoing);
    signal(SIGINT, on_interrupt);
    signal(SIGTERM, on_termination);
}

/* Never from an argument, which other users and the shell's history would see. */
static bool take_secret(Invocation *invocation, GError **error)
{
    const GPtrArray *words = invocation->arguments;
    if (words->len < 2 || !g_str_equal(words->pdata[0], "set"))
        return true;
    if (words->len > 2 && !strstr(words->pdata[2], "://"))
        return fail(error, ERROR_INVALID,
                    "only a URL can follow the kind. The secret is read from stdin, or asked for");
    char secret[READ_MAX] = {0};
    if (tcgetattr(STDIN_FILENO, &echoing) == 0)
        read_hidden(words->pdata[1], secret);
    else
        secret[fread(secret, 1, sizeof secret - 1, stdin)] = '\0';
    if (!*g_strstrip(secret))
        return fail(error, ERROR_INVALID, "no secret was given. Type it, or pipe it in");
    return invocation_set_text(invocation, "secret", g_str_is_ascii(secret) ? secret : " ", error);
}

static void print_keys(const json_t *keys)
{
    print_table(keys, (const Column[]){{"ID", "key_id"},
                                       {"KIND", "kind"},
                                       {"SHARED", "shared"},
                                       {"SET", "created_at"},
                                       {"SENT ONLY TO", "address"},
                                       {0}});
}

static void print_deed(const char *verb, const json_t *key)
{
    print_line(stdout, PLAIN, "%s %s %s %s for %s.", verb,
               json_get_flag(key, "shared") ? "the team's" : "your", field(key, "kind"),
               json_has_string(key, "kind", "git") ? "token" : "key", field(key, "address"));
}

static void print_stored(const json_t *key)
{
    print_deed("Stored", key);
}

static void print_removed(const json_t *key)
{
    print_deed("Removed", key);
}

int run_key(Invocation *invocation, GError **error)
{
    static const Action actions[] = {
        {"set", "set anthropic|openai|git [URL]", "key.set", print_stored, {"kind", "url"}, 1},
        {"ls", "ls", "key.list", print_keys},
        {"rm", "rm KIND|URL|ID", "key.remove", print_removed, {"key"}, 1},
        {0},
    };
    return take_secret(invocation, error) ? actions_run(invocation, actions, error) : EXIT_FAILURE;
}

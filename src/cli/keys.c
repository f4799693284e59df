#include <string.h>

#include "cli/actions.h"
#include "cli/columns.h"
#include "cli/input.h"
#include "cli/terminal.h"

/* More than the engine takes, which then says so. */
#define READ_MAX 8192

/* Never from an argument, which other users and the shell's history would see. */
static bool take_secret(Invocation *invocation, GError **error)
{
    const GPtrArray *words = invocation->arguments;
    if (words->len < 2 || !g_str_equal(words->pdata[0], "set"))
        return true;
    if (words->len > 2 && !strstr(words->pdata[2], "://"))
        return fail(error, ERROR_INVALID,
                    "only a URL can follow the kind. The secret is read from stdin, or asked for");
    g_autofree char *secret = input_read_hidden(g_str_equal(words->pdata[1], "git")
                                                    ? "Paste the token (it is not shown): "
                                                    : "Paste the key (it is not shown): ");
    if (!secret)
        secret = g_string_free(input_read_all(stdin, READ_MAX), FALSE);
    if (!*g_strstrip(secret))
        return fail(error, ERROR_INVALID, "no secret was given. Type it, or pipe it in");
    /* JSON may not hold it, so the engine gets a stand-in that it refuses for the same reason. */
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

#include "cli/actions.h"
#include "cli/columns.h"
#include "cli/terminal.h"

static void print_teams(const json_t *teams)
{
    print_table(teams, (const Column[]){{"NAME", "name"}, {"PEOPLE", "people"}, {0}});
}

static void print_new_team(const json_t *team)
{
    print_line(stdout, PLAIN,
               "Added the team %1$s. Give it an owner with `paddock user add NAME --role owner "
               "--team %1$s`.",
               field(team, "name"));
}

int run_team(Invocation *invocation, GError **error)
{
    static const Action actions[] = {
        {"ls", "ls", "team.list", print_teams},
        {"add", "add NAME", "team.add", print_new_team, {"name"}, 1},
        {0},
    };
    return actions_run(invocation, actions, error);
}

static void print_users(const json_t *users)
{
    print_table(users,
                (const Column[]){{"USER", "user"}, {"ROLE", "role"}, {"JOINED", "joined"}, {0}});
}

/* The link alone is on stdout, for a script. */
static void print_user(const json_t *user)
{
    const char *link = field(user, "link"), *expiry = field(user, "expires_at");
    print_styled(*link ? stderr : stdout, PLAIN, "%s has the role %s in the team %s.",
                 field(user, "user"), field(user, "role"), field(user, "team"));
    if (*link)
        print_line(stderr, PLAIN,
                   " This link signs them in once, until %.10s %.5s UTC, in a browser or with "
                   "`paddock login LINK`:",
                   expiry, time_of_day(expiry));
    print_line(stdout, PLAIN, "%s", link);
}

static void print_removed_user(const json_t *user)
{
    print_line(stdout, PLAIN, "Removed %s, with their tokens and keys. Their workspaces stay.",
               field(user, "user"));
}

int run_user(Invocation *invocation, GError **error)
{
    static const Action actions[] = {
        {"", "", "user.get", print_user},
        {"ls", "ls", "user.list", print_users},
        {"add", "add USER [--role ROLE]", "user.add", print_user, {"user"}, 1},
        {"role", "role USER ROLE", "user.set_role", print_user, {"user", "role"}, 2},
        {"link", "link [USER]", "user.link", print_user, {"user"}},
        {"rm", "rm USER", "user.remove", print_removed_user, {"user"}, 1},
        {0},
    };
    return actions_run(invocation, actions, error);
}

static void print_token(const json_t *token)
{
    print_line(stdout, PLAIN, "%s", field(token, "token"));
}

static void print_tokens(const json_t *tokens)
{
    print_table(tokens, (const Column[]){{"ID", "token_id"},
                                         {"USER", "user"},
                                         {"KIND", "kind"},
                                         {"LAST USED", "last_used_at"},
                                         {"EXPIRES", "expires_at"},
                                         {"LABEL", "label"},
                                         {0}});
}

static void print_revoked(const json_t *token)
{
    print_line(stdout, PLAIN, "Revoked %s's token %.8s.", field(token, "user"),
               field(token, "token_id"));
}

int run_token(Invocation *invocation, GError **error)
{
    static const Action actions[] = {
        {"create", "create [--user USER]", "token.create", print_token},
        {"ls", "ls", "token.list", print_tokens},
        {"revoke", "revoke TOKEN|ID", "token.revoke", print_revoked, {"token"}, 1},
        {0},
    };
    return actions_run(invocation, actions, error);
}

#include "cli/actions.h"
#include "cli/columns.h"
#include "cli/terminal.h"

static void print_hosts(const json_t *result)
{
    print_table(json_object_get(result, "hosts"),
                (const Column[]){{"HOST", "host"}, {"BY", "user"}, {"SINCE", "created_at"}, {0}});
}

static void print_added(const json_t *result)
{
    print_line(stdout, PLAIN, "The team's sandboxes can now reach %s.", field(result, "host"));
}

static void print_removed(const json_t *result)
{
    print_line(stdout, PLAIN, "%s is no longer among the team's hosts.", field(result, "host"));
}

int run_host(Invocation *invocation, GError **error)
{
    static const Action actions[] = {
        {"add", "add HOST[:PORT]", "host.add", print_added, {"host"}, 1},
        {"ls", "ls", "host.list", print_hosts},
        {"rm", "rm HOST[:PORT]", "host.remove", print_removed, {"host"}, 1},
        {0},
    };
    return actions_run(invocation, actions, error);
}

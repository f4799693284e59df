#include <signal.h>
#include <string.h>

#include "cli/command.h"
#include "client/copy.h"

/* As with scp, a colon before any slash. `./a:b` is a local file. */
static const char *inside_part(const char *argument)
{
    const char *end = argument + strcspn(argument, ":/");
    return *end == ':' ? end + 1 : NULL;
}

int run_cp(Invocation *invocation, GError **error)
{
    const char *source = invocation->arguments->pdata[0], *target = invocation->arguments->pdata[1];
    const char *from_inside = inside_part(source), *to_inside = inside_part(target);
    if (!from_inside == !to_inside)
        return fail(error, ERROR_INVALID, "exactly one side must be WS:PATH, as in `%s`",
                    invocation->command->example);
    const char *remote = from_inside ? source : target;
    g_autofree char *workspace = *remote == ':' ? NULL : g_strndup(remote, strcspn(remote, ":"));
    signal(SIGPIPE, SIG_IGN); /* The guest hangs up on a copy that it refuses, and then says why. */
    bool copied = from_inside
                      ? client_copy_out(invocation->client, workspace,
                                        *from_inside ? from_inside : ".", target, error)
                      : client_copy_in(invocation->client, source, workspace, to_inside, error);
    return copied ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* The tools are read from the operations table, which only paddockd has. So we become that. */
#include <sys/mman.h>
#include <unistd.h>

#include "base/files.h"
#include "cli/options.h"
#include "client/call.h"

/* Each parameter that the person could have given, with its option. */
static json_t *list_options(const Command *command)
{
    json_t *options = json_object();
    for (size_t i = 0; i < OPTION_LISTS_MAX; i++)
        for (const Option *option = command->options[i]; option && option->name; option++) {
            g_autofree char *param = option_param(option);
            json_object_set_new(options, param,
                                json_sprintf("--%s%s%s", option->name, option->value ? " " : "",
                                             option->value ? option->value : ""));
        }
    return options;
}

/* {NAME: ID} for each --workspace. They are looked up now, since a name can be used again. */
static json_t *take_lent(const Invocation *invocation, GError **error)
{
    const json_t *names = json_object_get(invocation->params, "lend");
    g_autoptr(json_t) lent = json_object();
    for (size_t i = 0; i < json_array_size(names); i++) {
        g_autoptr(json_t) params = json_pack("{sO}", "workspace", json_array_get(names, i));
        g_autoptr(json_t) status =
            client_call(invocation->client, "workspace.get", params, NULL, error);
        if (!status)
            return NULL;
        json_object_set(lent, json_get_string(status, "workspace_name"),
                        json_object_get(status, "workspace_id"));
    }
    json_object_del(invocation->params, "lend");
    return g_steal_pointer(&lent);
}

int run_mcp(Invocation *invocation, GError **error)
{
    json_t *lent = take_lent(invocation, error);
    if (!lent)
        return EXIT_FAILURE;
    g_autoptr(json_t) given = json_pack("{sO so so}", "params", invocation->params, "lent", lent,
                                        "options", list_options(invocation->command));
    /* Anybody can read a process's arguments, and --env NAME is how a secret stays out of them. */
    int file = memfd_create("mandate", 0);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", file);
    g_autofree char *program = g_build_filename(invocation->client->programs, "paddockd", NULL);
    if (isatty(STDIN_FILENO))
        fputs("This is for an MCP client to start, and now waits for one. Ctrl-D ends it.\n",
              stderr);
    if (file >= 0 && json_dumpfd(given, file, JSON_COMPACT) == 0)
        execl(program, program, "mcp", path, NULL);
    return fail_errno(error, "cannot run %s", program);
}

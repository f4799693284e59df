#include "api/handlers.h"
#include "engine/shell_view.h"
#include "engine/spending.h"

char *shell_prompt(const Call *call)
{
    return g_strdup_printf("PS1=%s:$PWD\\$ ", call->row->name);
}

static Shell *own_shell(const Call *call, GError **error)
{
    Shell *shell = shell_find(call->engine, call->row->id, call->caller->person_id);
    if (!shell)
        fail(error, ERROR_NOT_FOUND, "you have no shell in %s", call->row->name);
    return shell;
}

/* A lease can take minutes. Whoever has gone meanwhile, or was sent away, must start nothing, and
 * must not take the shell from their own next connection. */
static bool check_still_here(const Caller *caller, GError **error)
{
    struct pollfd door = {caller->wait.cancel_fd, POLLRDHUP, 0};
    return poll(&door, 1, 0) <= 0 || fail(error, ERROR_CANCELLED, "interrupted");
}

/* Sets `*lease` unless the shell has ended, so that its last output wakes no sandbox. */
static Shell *reach(const Call *call, const Command *command, Lease **lease, GError **error)
{
    const Caller *caller = call->caller;
    g_autoptr(Workspace) workspace = call_workspace(call);
    g_autoptr(Shell) shell = own_shell(call, command->argv ? NULL : error);
    bool is_running = shell && !shell_has_ended(shell);
    if (is_running)
        *lease = workspace_lease_as_is(workspace, caller, error);
    else if (!command->argv)
        return g_steal_pointer(&shell);
    else if (spending_admit(workspace, caller, error))
        *lease = workspace_lease(workspace, caller, command->argv[0], error);
    if (!*lease || !check_still_here(caller, error))
        return NULL;
    return is_running ? g_steal_pointer(&shell) : shell_open(*lease, caller, command, error);
}

json_t *handle_shell_join(const Call *call, GError **error)
{
    const Joining joining = {json_get_string(call->params, "ticket"),
                             (guint64)json_get_integer(call->params, "after"),
                             (uint32_t)json_get_integer(call->params, "window")};
    g_auto(GStrv) argv = joining.ticket ? NULL : call_bytes_list(call, "argv");
    g_autofree char *prompt = shell_prompt(call);
    const char *type = json_get_string(call->params, "terminal");
    const Command command = {(const char *const *)argv, .merges_output = true,
                             .terminal = type ? type : "xterm-256color", .window = joining.window,
                             .variables = STRV(prompt)};
    g_autoptr(Lease) lease = NULL;
    g_autoptr(Shell) shell = reach(call, &command, &lease, error);
    int status;
    return shell && shell_view(shell, lease, call->caller, &joining, &status, error)
               ? json_pack("{si}", "exit_status", status)
               : NULL;
}

json_t *handle_shell_close(const Call *call, GError **error)
{
    g_autoptr(Shell) shell = own_shell(call, NULL);
    const char *ticket = json_get_string(call->params, "ticket");
    bool closes = shell && (!ticket || shell_has_ticket(shell, ticket));
    if (closes)
        flag_raise(shell->stop);
    return json_pack("{sb}", "closed", closes);
}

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

/* Sets `*lease` unless the shell has ended, so that its last output wakes no sandbox. */
static Shell *reach(const Call *call, const Command *command, Lease **lease, GError **error)
{
    const Caller *caller = call->caller;
    g_autoptr(Workspace) workspace = workspace_get(call->engine, call->row->id);
    g_autoptr(Shell) shell = own_shell(call, command->argv ? NULL : error);
    if (shell && !shell_has_ended(shell))
        return (*lease = workspace_lease_as_is(workspace, caller, error)) ? g_steal_pointer(&shell)
                                                                          : NULL;
    if (!command->argv)
        return g_steal_pointer(&shell);
    *lease = spending_admit(workspace, caller, error)
                 ? workspace_lease(workspace, caller, command->argv[0], error)
                 : NULL;
    return *lease ? shell_open(*lease, caller, command, error) : NULL;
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
    (void)error;
    g_autoptr(Shell) shell = own_shell(call, NULL);
    shells_close(call->engine, call->row->id, call->caller->person_id);
    return json_pack("{sb}", "closed", shell != NULL);
}

#include "api/handlers.h"
#include "api/harnessbox.h"
#include "engine/command.h"
#include "engine/keep.h"
#include "engine/spending.h"
#include "engine/throwaway.h"
#include "engine/tools.h"
#include "sandbox/transfer.h"
#include "wire/scope.h"

static bool read_command(const Call *call, char **argv, Command *ret, GError **error)
{
    const char *output_max = json_get_string(call->params, "max_output");
    *ret = (Command){
        .argv = (const char *const *)argv,
        .timeout_ms = call_ms(call, "timeout"),
        .output_max = call->caller->settings->output_max,
        .merges_output = json_get_flag(call->params, "merge_output"),
        .terminal = json_get_string(call->params, "terminal"),
        .window = (uint32_t)json_get_integer(call->params, "window"),
    };
    return !output_max || size_parse(output_max, &ret->output_max) ||
           fail(error, ERROR_INVALID, "--max-output takes a size, as in 512K or 10M. Not \"%s\"",
                output_max);
}

/* `params` is given the usual time limit, unless it has one that is allowed. */
static bool limit_time(const Call *call, json_t *params, GError **error)
{
    const json_t *timeout = json_object_get(params, "timeout");
    guint usual = call->caller->settings->command_seconds;
    if (json_number_value(timeout) > 2.0 * usual)
        return fail(error, ERROR_INVALID, "\"timeout\" can be %u seconds at most", 2 * usual);
    if (!timeout || json_is_null(timeout))
        json_object_set_new(params, "timeout", json_integer(usual));
    return true;
}

/* A program's command must end. A terminal has a person at it. */
json_t *adapt_command(const Call *call, GError **error)
{
    g_autoptr(json_t) params =
        call->row ? json_copy((json_t *)call->params) : adapt_origin(call, error);
    if (!params)
        return NULL;
    if (json_get_string(params, "terminal")) {
        /* A shell whose stderr is no terminal gives no prompt. */
        json_object_update_missing_new(params, json_pack("{sb}", "merge_output", true));
        return g_steal_pointer(&params);
    }
    return limit_time(call, params, error) ? g_steal_pointer(&params) : NULL;
}

static json_t *report(const Outcome *outcome)
{
    return json_pack("{si sb ss?}", "exit_status", outcome->status, "timed_out", outcome->timed_out,
                     "limit", outcome->limit);
}

json_t *handle_run(const Call *call, GError **error)
{
    g_auto(OriginOptions) options = call_origin_options(call);
    g_auto(GStrv) argv = call_bytes_list(call, "argv");
    Command command;
    Outcome outcome = {0};
    g_autoptr(Throwaway) throwaway =
        read_command(call, argv, &command, error)
            ? throwaway_start(call->engine, call->caller, &options, error)
            : NULL;
    if (!throwaway || !command_run(throwaway->box, call->caller, &command, &outcome, error))
        return NULL;
    throwaway->spare_ms = call->caller->settings->linger_seconds * (gint64)1000;
    json_t *result = report(&outcome);
    json_object_set(result, "left_out", throwaway->origin->left_out);
    return result;
}

static json_t *exec(const Call *call, const char *const *logged, GError **error)
{
    const Caller *caller = call->caller;
    g_auto(GStrv) argv = call_bytes_list(call, "argv");
    g_autoptr(Workspace) workspace = call_workspace(call);
    Command command;
    g_autoptr(Lease) lease =
        read_command(call, argv, &command, error) && spending_admit(workspace, caller, error)
            ? workspace_lease(workspace, caller, argv[0], error)
            : NULL;
    if (!lease)
        return NULL;
    command.logged = logged;
    g_autofree char *prompt = shell_prompt(call);
    const char *const for_shell[] = {prompt, NULL};
    if (json_get_flag(call->params, "is_shell")) {
        command.variables = for_shell;
        command.output_max = 0;
    }
    bool keeps = json_get_flag(call->params, "keep");
    g_autoptr(Snapshot) start =
        keeps ? snapshot_take(lease->box->sandbox, &caller->wait, error) : NULL;

    Outcome outcome = {0};
    if ((keeps && !start) || !command_run_logged(lease, caller, &command, &outcome, error))
        return NULL;
    g_autoptr(json_t) result = report(&outcome);
    /* Not cancellable, or resizing the window just then would lose the keep. */
    if (keeps && json_object_set_new(
                     result, "kept",
                     keep_changes(lease, &(Selection){.since = start}, &wait_forever, error)))
        return NULL;
    return g_steal_pointer(&result);
}

/* An agent's words are one script, as for ssh, so that the policy reads just what a shell will. */
json_t *handle_exec(const Call *call, GError **error)
{
    if (!json_get_flag(call->params, "as_agent"))
        return exec(call, NULL, error);
    g_autoptr(Workspace) workspace = call_workspace(call);
    g_auto(GStrv) words = call_bytes_list(call, "argv");
    g_autofree char *script = g_strjoinv(" ", words);
    g_autoptr(json_t) params = json_copy((json_t *)call->params);
    json_object_set_new(params, "argv", json_bytes_list(STRV("sh", "-c", BEST_SHELL, script)));
    Call agents = *call;
    agents.params = params;
    return limit_time(call, params, error) && tools_check_policy(workspace, "Bash", script, error)
               ? exec(&agents, STRV("sh", "-c", script), error)
               : NULL;
}

/* The caller is handed the guest's own stream, and signals when it has done with it. */
static json_t *copy(const Call *call, GuestMessage direction, GError **error)
{
    const Caller *caller = call->caller;
    g_autofree char *given = call_bytes(call, "path");
    g_autofree char *name = call_bytes(call, "name");
    g_autofree char *start = call_start_folder(call);
    g_autofree char *path =
        g_path_is_absolute(given) ? g_strdup(given) : g_build_filename(start, given, NULL);
    g_autoptr(Workspace) workspace = call_workspace(call);
    /* As a program's use, since what goes to /tmp would not outlast a new start. */
    g_autoptr(Lease) lease = workspace_lease(workspace, caller, SANDBOX_GUEST, error);
    auto_archive Archive archive = {.fd = -1};
    if (!lease ||
        !transfer_open(lease->box->sandbox, direction, path, name, &caller->wait, &archive, error))
        return NULL;
    auto_frame Frame offer = {.stream_count = 1,
                              .streams = {{STREAM_DUPLEX, steal_fd(&archive.fd)}}};
    bool offered = caller->send_streams(caller, &offer);
    frame_clear(&offer);
    if (offered)
        caller->take_signal(caller);
    return json_object();
}

json_t *handle_copy_in(const Call *call, GError **error)
{
    return copy(call, GUEST_COPY_IN, error);
}

json_t *handle_copy_out(const Call *call, GError **error)
{
    return copy(call, GUEST_COPY_OUT, error);
}

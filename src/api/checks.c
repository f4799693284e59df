#include "api/handlers.h"
#include "engine/approval.h"
#include "engine/evidence.h"
#include "engine/receipt.h"

#define PROPOSAL_PROMPT                                                                            \
    "Find out from this project's files, documentation and CI how its dependencies are installed " \
    "and how it is built and tested. Propose that with Paddock's environment_propose tool, with "  \
    "a reason for each command. Change no file."

json_t *handle_environment(const Call *call, GError **error)
{
    g_autoptr(WorkspaceRow) row = store_workspace(call->engine->store, call->row->id, error);
    json_t *described = row ? approval_describe(call->engine, row, error) : NULL;
    g_autofree char *words = described ? approval_explain(described) : NULL;
    if (described)
        json_object_update_new(
            described, json_pack("{ss ss}", "description", words, "workspace_name", row->name));
    return described;
}

static json_t *propose(const Call *call, const json_t *given, GError **error)
{
    g_autoptr(Workspace) workspace = call_workspace(call);
    const char *source = json_get_flag(call->params, "as_agent") ? "agent" : "person";
    g_autoptr(json_t) proposal = approval_propose(workspace, call->caller, given, source, error);
    if (!given && error_is(*error, ERROR_NOT_FOUND))
        fail_prefix(
            error,
            "use `paddock env propose %1$s --agent`, or `paddock env set %1$s --check COMMAND`",
            call->row->name);
    return proposal ? handle_environment(call, error) : NULL;
}

json_t *handle_propose(const Call *call, GError **error)
{
    if (!json_get_flag(call->params, "agent"))
        return propose(call, NULL, error);
    g_autoptr(json_t) result = converse(call, PROPOSAL_PROMPT, error);
    return result && !json_object_update_new(result, handle_environment(call, error))
               ? g_steal_pointer(&result)
               : NULL;
}

json_t *handle_set_environment(const Call *call, GError **error)
{
    static const char *const members[][2] = {{"setup", "setup"},      {"check", "checks"},
                                             {"input", "inputs"},     {"timeout", "timeout"},
                                             {"host", "hosts"},       {"variable", "variables"},
                                             {"services", "services"}};
    g_autoptr(json_t) given = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(members); i++)
        json_object_set(given, members[i][1], json_object_get(call->params, members[i][0]));
    return propose(call, given, error);
}

json_t *handle_approve(const Call *call, GError **error)
{
    g_autoptr(Workspace) workspace = call_workspace(call);
    g_autoptr(json_t) approved =
        approval_grant(workspace, call->caller, json_get_string(call->params, "id"), error);
    return approved ? handle_environment(call, error) : NULL;
}

json_t *handle_receipt(const Call *call, GError **error)
{
    json_t *check = NULL;
    if (evidence_find(call->engine, call->row, &check, error) && !check)
        fail(error, ERROR_NOT_FOUND, "%1$s has not been checked. Run `paddock verify %1$s`",
             call->row->name);
    g_autofree char *markdown = check ? receipt_markdown(check, true) : NULL;
    return check ? json_pack("{so ss}", "check", check, "markdown", markdown) : NULL;
}

#include "engine/approval.h"

#include "base/ids.h"
#include "engine/access.h"
#include "engine/amend.h"
#include "engine/choices.h"
#include "engine/project_files.h"
#include "engine/reserved.h"
#include "store/audit.h"
#include "store/checks.h"
#include "store/sessions.h"
#include "store/teams.h"
#include "wire/tree.h"

#define ID_LEAST 8
/* The operator's name. They are mostly alone, so their approval is shown without it. */
#define LOCAL_NAME "local"
/* In a proposal: an agent made it while another was pending, which a person may have read. */
#define REPLACES "replaces_another"

bool approval_find(Engine *engine, const WorkspaceRow *row, json_t **ret, GError **error)
{
    g_autoptr(json_t) choices = choices_of(row);
    *ret = json_incref(json_object_get(choices, CHOICE_ENVIRONMENT));
    return *ret || store_approval(engine->store, row, ret, error);
}

json_t *approval_require(Engine *engine, const WorkspaceRow *row, GError **error)
{
    json_t *environment = NULL;
    g_autoptr(json_t) choices = choices_of(row);
    if (approval_find(engine, row, &environment, error) && !environment)
        fail(error, ERROR_CONFLICT,
             json_is_object(json_object_get(choices, CHOICE_PROPOSAL))
                 ? "checks are off until a person approves the environment. Read it with `paddock "
                   "env show %1$s`, and run `paddock env approve %1$s`"
                 : "checks are off, because %1$s has no environment. Run `paddock env propose "
                   "%1$s`, or `paddock env set %1$s --check COMMAND`",
             row->name);
    return environment;
}

static void sign(Engine *engine, json_t *environment, const Caller *caller, const char *scope)
{
    g_autofree char *now = timestamp_now();
    g_autofree char *name = store_person_name(engine->store, caller->person_id);
    json_object_update_new(environment,
                           json_pack("{ss ss? ss ss}", "approved_by", caller->person_id,
                                     "approved_by_user", name, "approved_at", now, "scope", scope));
}

static void record(Engine *engine, const WorkspaceRow *row, const json_t *environment)
{
    audit_add(engine->store, row->team_id, json_get_string(environment, "approved_by"),
              "environment.approved",
              json_pack("{ss? ss sO sO sO? sO? sO?}", "workspace", row->name, "workspace_id",
                        row->id, "environment_id", json_object_get(environment, "id"), "scope",
                        json_object_get(environment, "scope"), "setup",
                        json_object_get(environment, "setup"), "checks",
                        json_object_get(environment, "checks"), "hosts",
                        json_object_get(environment, "hosts")));
}

bool approval_take_callers(Engine *engine, json_t *choices, const Repo *repo,
                           const WorkspaceRow *row, const Caller *caller, GError **error)
{
    json_t *checks = json_object_get(choices, "check");
    if (!json_array_size(checks))
        return true;
    g_autoptr(json_t) given =
        json_pack("{sO sO}", "setup", json_object_get(choices, "setup"), "checks", checks);
    json_t *environment = project_environment(repo, row, caller, given, "caller", error);
    if (environment) {
        sign(engine, environment, caller, "workspace");
        record(engine, row, environment);
    }
    return json_object_set_new(choices, CHOICE_ENVIRONMENT, environment) == 0;
}

json_t *approval_describe(Engine *engine, const WorkspaceRow *row, GError **error)
{
    g_autoptr(json_t) approved = NULL, choices = choices_of(row);
    if (!approval_find(engine, row, &approved, error))
        return NULL;
    json_t *proposed = json_object_get(choices, CHOICE_PROPOSAL);
    bool is_new = !json_equal(json_object_get(proposed, "id"), json_object_get(approved, "id"));
    return json_pack("{sO? sO?}", "approved", approved, "proposed", is_new ? proposed : NULL);
}

char *approval_explain(const json_t *described)
{
    static const char *const parts[][3] = {
        {"approved", "Approved", ""},
        {"proposed", "Proposed", ", which awaits a person's approval"}};
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        const json_t *environment = json_object_get(described, parts[i][0]);
        g_autofree char *lines =
            json_is_object(environment) ? environment_describe(environment) : NULL;
        const char *user = json_get_string(environment, "approved_by_user");
        bool names = user && !g_str_equal(user, LOCAL_NAME);
        if (lines)
            g_string_append_printf(text, "%s environment %.12s%s%s:\n%s", parts[i][1],
                                   json_get_string(environment, "id"),
                                   names ? ", by " : parts[i][2], names ? user : "", lines);
    }
    return g_string_free(text->len ? text : g_string_append(text, "There is no environment yet.\n"),
                         FALSE);
}

static bool is_pending_from_person(Engine *engine, const WorkspaceRow *row)
{
    g_autoptr(json_t) state = approval_describe(engine, row, NULL);
    return json_has_string(json_object_get(state, "proposed"), "source", "person");
}

static bool replaces_another(const WorkspaceRow *row, const json_t *proposal)
{
    g_autoptr(json_t) choices = choices_of(row);
    const json_t *pending = json_object_get(choices, CHOICE_PROPOSAL);
    return json_is_object(pending) &&
           (json_get_flag(pending, REPLACES) ||
            !json_equal(json_object_get(pending, "id"), json_object_get(proposal, "id")));
}

json_t *approval_propose(Workspace *workspace, const Caller *caller, const json_t *given,
                         const char *source, GError **error)
{
    Engine *engine = workspace->engine;
    if (!workspace_await_start(workspace, &caller->wait, error))
        return NULL;
    LOCKED(&workspace->lock);
    g_autoptr(WorkspaceRow) row = store_workspace(engine->store, workspace->id, error);
    bool is_agents = g_strcmp0(source, "agent") == 0;
    /* Or their `env approve`, a moment later, would approve what they have never seen. */
    if (row && is_agents && is_pending_from_person(engine, row)) {
        fail(error, ERROR_CONFLICT,
             "a person's own proposal awaits approval, and cannot be replaced");
        return NULL;
    }
    g_autoptr(Repo) repo = row ? origin_open_repo(engine, row, error) : NULL;
    g_autoptr(json_t) proposal =
        repo ? project_environment(repo, row, caller, given, source, error) : NULL;
    if (proposal && is_agents && replaces_another(row, proposal))
        json_object_set_new(proposal, REPLACES, json_true());
    if (!proposal || !workspace_amend_locked(workspace, CHOICE_PROPOSAL, proposal, error))
        return NULL;
    g_autofree char *lines = environment_describe(proposal);
    workspace_log(workspace, "environment.proposed",
                  json_pack("{sO ss}", "environment", proposal, "description", lines));
    return g_steal_pointer(&proposal);
}

static json_t *describe_now(const Workspace *workspace, GError **error)
{
    g_autoptr(WorkspaceRow) row = store_workspace(workspace->engine->store, workspace->id, error);
    return row ? approval_describe(workspace->engine, row, error) : NULL;
}

/* Files that suggest nothing are no failure. */
static bool propose_if_none(Workspace *workspace, const Caller *caller, json_t **ret,
                            GError **error)
{
    g_autoptr(json_t) state = describe_now(workspace, error);
    if (!json_is_null(json_object_get(state, "approved")) ||
        !json_is_null(json_object_get(state, "proposed")))
        return state != NULL;
    g_autoptr(GError) cause = NULL;
    *ret = approval_propose(workspace, caller, NULL, NULL, &cause);
    return *ret || error_is(cause, ERROR_NOT_FOUND) || fail_with(error, &cause);
}

json_t *approval_volunteer(Workspace *workspace, const Caller *caller)
{
    g_autoptr(GPtrArray) turns = store_turns(workspace->engine->store, workspace->id, NULL);
    g_autoptr(GError) cause = NULL;
    json_t *proposal = NULL;
    if (turns && !turns->len && !propose_if_none(workspace, caller, &proposal, &cause))
        workspace_notice(workspace, "No environment is proposed: %s.", cause->message);
    return proposal;
}

json_t *approval_review(Workspace *workspace, const Caller *caller, GError **error)
{
    g_autoptr(json_t) proposal = NULL;
    return propose_if_none(workspace, caller, &proposal, error) ? describe_now(workspace, error)
                                                                : NULL;
}

static bool check_proposal(const WorkspaceRow *row, const json_t *proposal, const char *id,
                           GError **error)
{
    if (!json_is_object(proposal))
        return fail(error, ERROR_NOT_FOUND,
                    "no environment awaits approval. Run `paddock env propose %1$s`, or `paddock "
                    "env set %1$s --check COMMAND`",
                    row->name);
    if (!id && json_get_flag(proposal, REPLACES))
        return fail(error, ERROR_CONFLICT,
                    "nothing was approved, because the agent has replaced the proposal. Read it "
                    "with `paddock env show %s`, and approve it with --id",
                    row->name);
    if (id && strlen(id) < ID_LEAST)
        return fail(error, ERROR_INVALID, "give at least %d characters of the environment's id",
                    ID_LEAST);
    return !id || g_str_has_prefix(json_get_string(proposal, "id"), id) ||
           fail(error, ERROR_CONFLICT,
                "nothing was approved, because the proposal is now another. Read it with `paddock "
                "env show %s`",
                row->name);
}

/* Workspaces that began empty have no project in common, whatever the store says. And what is
 * approved for a project of the operator's runs beside their mounts, so only they can do that. */
static bool put_in_force(Workspace *workspace, const WorkspaceRow *row, const json_t *choices,
                         const Caller *caller, json_t *environment, GError **error)
{
    bool is_own = json_object_get(choices, CHOICE_ENVIRONMENT) ||
                  (!*row->folder && !row->remote && !row->upload) ||
                  (caller->role != ROLE_OPERATOR && !access_is_by_team(row));
    json_object_del(environment, REPLACES);
    sign(workspace->engine, environment, caller, is_own ? "workspace" : "project");
    if (is_own)
        return workspace_amend_locked(workspace, CHOICE_ENVIRONMENT, environment, error);
    const char *folder = json_get_string(environment, "folder");
    return store_add_approval(workspace->engine->store, row->project_id,
                              path_is_within(row->subfolder, folder) ? folder : row->subfolder,
                              environment, error);
}

json_t *approval_grant(Workspace *workspace, const Caller *caller, const char *id, GError **error)
{
    Engine *engine = workspace->engine;
    if (!workspace_await_start(workspace, &caller->wait, error))
        return NULL;
    LOCKED(&workspace->lock);
    g_autoptr(WorkspaceRow) row = store_workspace(engine->store, workspace->id, error);
    g_autoptr(json_t) choices = row ? choices_of(row) : NULL;
    json_t *environment = json_object_get(choices, CHOICE_PROPOSAL);
    if (!row || !check_proposal(row, environment, id, error) ||
        !reserved_check_hosts(caller, json_object_get(environment, "hosts"), error) ||
        !put_in_force(workspace, row, choices, caller, environment, error))
        return NULL;
    record(engine, row, environment);
    g_atomic_int_inc(&engine->approvals);
    workspace_amend_locked(workspace, CHOICE_PROPOSAL, json_null(), NULL);
    const char *user =
        caller->role == ROLE_OPERATOR ? NULL : json_get_string(environment, "approved_by_user");
    workspace_log(workspace, "environment.approved",
                  json_pack("{sO so}", "environment", environment, "text",
                            json_sprintf("Environment %.12s was approved%s%s.",
                                         json_get_string(environment, "id"), user ? " by " : "",
                                         user ? user : "")));
    return json_incref(environment);
}

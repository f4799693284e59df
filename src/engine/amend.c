#include "engine/amend.h"

#include "engine/access.h"
#include "engine/choices.h"
#include "engine/reserved.h"
#include "store/audit.h"

bool workspace_amend_locked(Workspace *workspace, const char *name, json_t *value, GError **error)
{
    Store *store = workspace->engine->store;
    g_autoptr(WorkspaceRow) row = store_workspace(store, workspace->id, error);
    if (!row)
        return false;
    g_autoptr(json_t) choices = choices_of(row);
    json_object_set(choices, name, value);
    g_autofree char *text = json_to_line(choices);
    return choices_check_agreement(choices, error) &&
           store_set_choices(store, row->id, text, error);
}

bool workspace_amend(Workspace *workspace, const char *name, json_t *value, GError **error)
{
    LOCKED(&workspace->lock);
    return workspace_amend_locked(workspace, name, value, error);
}

/* To that list of the choices, unless it is there. */
static bool add_host(json_t *choices, const char *list, const char *text)
{
    json_t *hosts = json_array();
    json_array_extend(hosts, json_object_get(choices, list));
    json_object_set_new(choices, list, hosts);
    return json_list_has(hosts, text) || (json_array_size(hosts) < CHOICES_MAX &&
                                          json_array_append_new(hosts, json_string(text)) == 0);
}

static bool remember(Workspace *workspace, const Caller *caller, const WorkspaceRow *row,
                     const char *text, GError **error)
{
    g_autoptr(json_t) choices = choices_of(row);
    if (json_get_flag(json_object_get(choices, "policy"), "deny_network"))
        return fail(error, ERROR_FORBIDDEN,
                    "%s has a policy with deny_network, so nothing can be allowed", row->name);
    if (!add_host(choices, "allow", text))
        return fail(error, ERROR_CONFLICT, "%s already has %d allowed hosts", row->name,
                    CHOICES_MAX);
    if (caller->role == ROLE_OPERATOR && json_get_flag(choices, CHOICE_BY_TEAM))
        add_host(choices, CHOICE_VOUCHED, text);
    g_autofree char *stored = json_to_line(choices);
    return store_set_choices(workspace->engine->store, workspace->id, stored, error);
}

char *workspace_allow(Workspace *workspace, const Caller *caller, const char *host, GError **error)
{
    Store *store = workspace->engine->store;
    HostRule rule;
    g_autofree char *text = host_rule_parse(host, &rule, error) ? host_rule_text(&rule) : NULL;
    g_autoptr(json_t) hosts = json_pack("[s]", text);
    if (!text || !reserved_check_hosts(caller, hosts, error))
        return NULL;
    LOCKED(&workspace->lock);
    g_autoptr(WorkspaceRow) row = store_workspace(store, workspace->id, error);
    if (!row || !remember(workspace, caller, row, text, error))
        return NULL;
    audit_add(
        store, row->team_id, caller->person_id, "network.allowed",
        json_pack("{ss ss sO}", "workspace", row->name, "workspace_id", row->id, "hosts", hosts));
    rule.is_public_only = caller->role != ROLE_OPERATOR;
    if (workspace->box)
        egress_allow(workspace->box->network->egress, &rule);
    workspace_log(workspace, "network.allowed", json_pack("{ss}", "host", text));
    return g_steal_pointer(&text);
}

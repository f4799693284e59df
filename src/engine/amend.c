#include "engine/amend.h"

#include "engine/choices.h"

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

static bool remember(Workspace *workspace, const char *text, GError **error)
{
    Store *store = workspace->engine->store;
    g_autoptr(WorkspaceRow) row = store_workspace(store, workspace->id, error);
    g_autoptr(json_t) choices = row ? choices_of(row) : NULL;
    if (!row)
        return false;
    if (json_get_flag(json_object_get(choices, "policy"), "deny_network"))
        return fail(error, ERROR_FORBIDDEN,
                    "%s has a policy with deny_network, so nothing can be allowed", row->name);
    json_t *allowed = json_array();
    json_array_extend(allowed, json_object_get(choices, "allow"));
    json_object_set_new(choices, "allow", allowed);
    for (size_t i = 0; i < json_array_size(allowed); i++)
        if (g_strcmp0(json_string_value(json_array_get(allowed, i)), text) == 0)
            return true;
    if (json_array_size(allowed) >= CHOICES_MAX)
        return fail(error, ERROR_CONFLICT, "%s already has %d allowed hosts", row->name,
                    CHOICES_MAX);
    json_array_append_new(allowed, json_string(text));
    g_autofree char *stored = json_to_line(choices);
    return store_set_choices(store, workspace->id, stored, error);
}

char *workspace_allow(Workspace *workspace, const char *host, GError **error)
{
    HostRule rule;
    g_autofree char *text = host_rule_parse(host, &rule, error) ? host_rule_text(&rule) : NULL;
    LOCKED(&workspace->lock);
    if (!text || !remember(workspace, text, error))
        return NULL;
    if (workspace->box)
        egress_allow(workspace->box->network->egress, &rule);
    workspace_log(workspace, "network.allowed", json_pack("{ss}", "host", text));
    return g_steal_pointer(&text);
}

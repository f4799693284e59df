#include "engine/gates.h"

#include "base/variables.h"

static ModelReach reach_for(const char *setting, const json_t *choices, const Policy *policy)
{
    if (g_str_equal(setting, "none") || json_get_flag(choices, "no_network") ||
        policy_denies_tool(policy, "WebSearch"))
        return MODEL_REACH_NONE;
    return g_str_equal(setting, "any") && !policy_denies_tool(policy, "WebFetch")
               ? MODEL_REACH_ANY
               : MODEL_REACH_SEARCH;
}

static AllowanceSize size_for(const Settings *settings, Purpose purpose, gint64 growth)
{
    const AllowanceSettings *usual = &settings->allowance;
    const AllowanceSize sizes[] = {
        [PURPOSE_WORK] = {usual->calls, usual->tokens},
        [PURPOSE_BUILD] = {0, 0},
        [PURPOSE_CHECK] = {usual->calls, usual->tokens},
        [PURPOSE_PREVIEW] = {usual->preview_calls, usual->preview_tokens},
    };
    return (AllowanceSize){sizes[purpose].calls * growth, sizes[purpose].tokens * growth,
                           usual->at_once};
}

static bool has_key(const Caller *caller)
{
    bool found = false;
    for (Vendor vendor = 0; vendor < VENDORS; vendor++)
        found |= variable_get(caller_variables(caller), vendors[vendor].key_variable) ||
                 caller->settings->vendors[vendor].api_key;
    return found;
}

/* A sandbox has no end that is known beforehand, so it holds its next hour. */
Cover sandbox_cover(const Caller *caller, Purpose purpose, gint64 growth)
{
    const CreditSettings *rates = &caller->settings->credits;
    AllowanceSize size = size_for(caller->settings, purpose, growth);
    double millions = size.calls && has_key(caller) ? (double)size.tokens / 1e6 : 0;
    return (Cover){"a sandbox", rates->sandbox_hour,
                   (gint64)(millions * (double)rates->hold_tokens + 0.5), .pays_for_time = true};
}

/* A row with no name is a throw-away's. */
static Gate *open_gate(Engine *engine, const Caller *caller, const WorkspaceRow *row,
                       Purpose purpose, GError **error)
{
    g_autoptr(Purse) purse = NULL;
    if (row->name && !(purse = purse_of(engine->bank, row->id, error)))
        return NULL;
    gint64 growth = purse ? purse_read(engine->bank, purse).growth : 1;
    Cover cover = sandbox_cover(caller, purpose, growth);
    Spender spender = {row->team_id, caller->person_id, row->name ? row->id : NULL};
    g_autoptr(Hold) hold = hold_new(engine->bank, &spender, &caller->settings->credits, &cover);
    Gate *gate = gate_new(hold, purse, caller->settings);
    gate->workspace_name = g_strdup(row->name);
    gate->size = size_for(caller->settings, purpose, growth);
    gate->growth = growth;
    return gate;
}

Gate *gate_for_sandbox(Engine *engine, const Caller *caller, const BoxSpec *spec,
                       const json_t *choices, const Policy *policy, GError **error)
{
    Purpose purpose = spec->builder ? PURPOSE_BUILD : spec->purpose;
    g_autoptr(Gate) gate = open_gate(engine, caller, spec->row, purpose, error);
    if (!gate)
        return NULL;
    for (Vendor vendor = 0; vendor < VENDORS; vendor++)
        gate->reach[vendor] = reach_for(caller->settings->vendors[vendor].tools, choices, policy);
    gate->own_purse.budget = budget_from(json_object_get(choices, "budget"));
    /* An environment's build pays a fee, and nothing for its time. */
    return spec->purpose == PURPOSE_BUILD || hold_take(gate->hold, error) ? g_steal_pointer(&gate)
                                                                          : NULL;
}

Gate *gate_for_engine(const Workspace *workspace, const Caller *caller, GError **error)
{
    g_autoptr(WorkspaceRow) row = store_workspace(workspace->engine->store, workspace->id, error);
    return row ? open_gate(workspace->engine, caller, row, PURPOSE_BUILD, error) : NULL;
}

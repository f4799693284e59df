#include "engine/gates.h"

#include "engine/choices.h"

static ModelReach reach_for(const char *setting, const json_t *choices, const Policy *policy)
{
    if (!policy || g_str_equal(setting, "none") || json_get_flag(choices, "no_network") ||
        policy_denies_tool(policy, "WebSearch"))
        return MODEL_REACH_NONE;
    return g_str_equal(setting, "any") && !policy_denies_tool(policy, "WebFetch")
               ? MODEL_REACH_ANY
               : MODEL_REACH_SEARCH;
}

Gate *gate_for_sandbox(Engine *engine, const WorkspaceRow *row, const json_t *choices,
                       const Policy *policy, const Settings *settings)
{
    ModelReach reach[VENDORS];
    for (Vendor vendor = 0; vendor < VENDORS; vendor++)
        reach[vendor] = reach_for(settings->vendors[vendor].tools, choices, policy);
    Spender spender = {row->team_id, row->person_id, row->name ? row->id : NULL};
    Gate *gate = gate_new(engine->store, &spender, reach, settings->prices);
    gate_take_budget(gate, choices);
    return gate;
}

Gate *gate_for_engine(const Workspace *workspace, const Caller *caller, GError **error)
{
    g_autoptr(WorkspaceRow) row = store_workspace(workspace->engine->store, workspace->id, error);
    g_autoptr(json_t) choices = row ? choices_of(row) : NULL;
    return row ? gate_for_sandbox(workspace->engine, row, choices, NULL, caller->settings) : NULL;
}

void gate_take_budget(Gate *gate, const json_t *choices)
{
    const json_t *dollars = json_object_get(choices, "budget");
    if (json_is_number(dollars))
        gate_set_budget(gate, (gint64)(json_number_value(dollars) * MILLIONTHS + 0.5));
}

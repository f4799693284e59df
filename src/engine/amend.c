#include "engine/amend.h"

#include "engine/choices.h"

bool workspace_amend(Workspace *workspace, const char *name, json_t *value, GError **error)
{
    Store *store = workspace->engine->store;
    LOCKED(&workspace->lock);
    g_autoptr(WorkspaceRow) row = store_workspace(store, workspace->id, error);
    if (!row)
        return false;
    g_autoptr(json_t) choices = choices_of(row);
    json_object_set(choices, name, value);
    g_autofree char *text = json_to_line(choices);
    return choices_check_agreement(choices, error) && store_set_choices(store, row->id, text, error) &&
           (!workspace->box || box_take_budget(workspace->box, choices, error));
}

bool workspace_set_budget(Workspace *workspace, json_t *dollars, GError **error)
{
    return !json_is_number(dollars) || workspace_amend(workspace, "budget", dollars, error);
}

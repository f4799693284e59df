#include "engine/create.h"

#include "engine/lifecycle.h"
#include "engine/naming.h"
#include "engine/outlet.h"
#include "engine/pool.h"
#include "engine/states.h"

static Workspace *get_with_token(Engine *engine, const Caller *caller, const OriginOptions *options,
                                 const WorkspaceRow *row)
{
    Workspace *workspace = workspace_get(engine, row->id);
    g_autoptr(Url) url = NULL;
    origin_url(caller, options, &url, NULL);
    const char *given = json_get_string(options->params, "git_token");
    const char *token = url ? origin_token(caller, given, url) : NULL;
    if (token)
        outlet_remember_token(workspace, token);
    return workspace;
}

static bool come_to_life(Workspace *workspace, const Caller *caller, bool is_lazy, GError **error)
{
    if (is_lazy) {
        LOCKED(&workspace->lock);
        return state_move(workspace, STATE_PAUSED, NULL, error);
    }
    g_autoptr(Lease) lease = workspace_lease(workspace, caller, NULL, error);
    return lease != NULL;
}

static Workspace *create(Engine *engine, const Caller *caller, const OriginOptions *options,
                         Creation *ret, GError **error)
{
    g_autoptr(Origin) origin = naming_check(options->name, error)
                                   ? origin_prepare(engine, caller, options, NULL, error)
                                   : NULL;
    if (!origin || !naming_add_row(engine, origin->row, options->name, error))
        return NULL;
    const WorkspaceRow *row = origin->row;
    g_autoptr(Workspace) workspace = get_with_token(engine, caller, options, row);
    if (json_array_size(origin->left_out))
        workspace_log(workspace, "capture", json_pack("{sO}", "left_out", origin->left_out));

    if (!repo_pin_all(origin->repo, row->id, STRV(row->head, row->base_tree, origin->included),
                      &caller->wait, error) ||
        !come_to_life(workspace, caller, options->is_lazy, error)) {
        origin->was_used = !lifecycle_discard_unborn(workspace);
        return NULL;
    }
    origin->was_used = true;
    ret->left_out = json_incref(origin->left_out);
    return g_steal_pointer(&workspace);
}

Workspace *workspace_create(Engine *engine, const Caller *caller, const OriginOptions *options,
                            Creation *ret, GError **error)
{
    g_autoptr(PoolClaim) claim = NULL;
    g_autoptr(WorkspaceRow) pooled = NULL;
    if (!pool_claim(caller, options, &claim, error) ||
        !pool_find(engine, caller, options, claim, &pooled, error))
        return NULL;
    if (!pooled)
        return create(engine, caller, options, ret, error);
    g_autoptr(Workspace) workspace = get_with_token(engine, caller, options, pooled);
    if (!options->is_lazy && !come_to_life(workspace, caller, false, error))
        return NULL;
    *ret = (Creation){json_array(), .was_pooled = true};
    return g_steal_pointer(&workspace);
}

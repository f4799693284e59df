#include "engine/create.h"

#include "engine/lifecycle.h"
#include "engine/naming.h"

Workspace *workspace_create(Engine *engine, const Caller *caller, const OriginOptions *options,
                            Creation *ret, GError **error)
{
    g_autoptr(Origin) origin = naming_check(options->name, error)
                                   ? origin_prepare(engine, caller, options, NULL, error)
                                   : NULL;
    if (!origin || !naming_add_row(engine, origin->row, options->name, error))
        return NULL;
    const WorkspaceRow *row = origin->row;
    g_autoptr(Workspace) workspace = workspace_get(engine, row->id);
    if (json_array_size(origin->left_out))
        workspace_log(workspace, "capture", json_pack("{sO}", "left_out", origin->left_out));

    g_autoptr(Lease) lease =
        repo_pin_all(origin->repo, row->id, STRV(row->head, row->base_tree), &caller->wait, error)
            ? workspace_lease(workspace, caller, NULL, error)
            : NULL;
    if (!lease) {
        origin->was_used = !lifecycle_discard_unborn(workspace);
        return NULL;
    }
    origin->was_used = true;
    ret->left_out = json_incref(origin->left_out);
    return g_steal_pointer(&workspace);
}

#include "engine/create.h"

#include "engine/choices.h"
#include "engine/lifecycle.h"
#include "engine/naming.h"
#include "engine/outlet.h"
#include "engine/pool.h"
#include "engine/states.h"
#include "store/projects.h"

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

/* Logs what the capture left out, and pins what it took. A deferred fetch has taken nothing yet. */
static bool take_origin(const Workspace *workspace, const Origin *origin, const Wait *wait,
                        GError **error)
{
    if (json_array_size(origin->left_out))
        workspace_log(workspace, "capture", json_pack("{sO}", "left_out", origin->left_out));
    return !origin->repo || origin_pin(origin, wait, error);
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

/* Its own error replaces the one that says how to retry it. */
static bool discard_failed(Workspace *workspace, GError **error)
{
    g_autoptr(WorkspaceRow) row = store_workspace(workspace->engine->store, workspace->id, NULL);
    if (!lifecycle_remove(workspace, REMOVE_BY_FORCE, NULL))
        return false;
    if (row && row->error_message && error_is(*error, ERROR_CONFLICT)) {
        g_clear_error(error);
        fail(error, ERROR_FAILED, "%s", row->error_message);
    }
    return true;
}

static Workspace *create(Engine *engine, const Caller *caller, const OriginOptions *options,
                         Creation *ret, GError **error)
{
    g_autoptr(Origin) origin = naming_check(options->name, error)
                                   ? origin_prepare(engine, caller, options, NULL, error)
                                   : NULL;
    if (!origin || !naming_add_row(engine, origin->row, options->name, error))
        return NULL;
    g_autoptr(Workspace) workspace = get_with_token(engine, caller, options, origin->row);
    if (!take_origin(workspace, origin, &caller->wait, error) ||
        !come_to_life(workspace, caller, options->is_lazy, error)) {
        origin->was_used = json_get_flag(options->params, "or_nothing")
                               ? !discard_failed(workspace, error)
                               : !lifecycle_discard_unborn(workspace);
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
    /* It may be the person's own, which an agent's request must leave as it is. */
    bool is_agents = json_get_flag(options->params, "as_agent");
    g_autoptr(Workspace) workspace = is_agents ? workspace_get(engine, pooled->id)
                                               : get_with_token(engine, caller, options, pooled);
    if (!provision_await(workspace, &caller->wait, error) ||
        (!options->is_lazy && !is_agents && !come_to_life(workspace, caller, false, error)))
        return NULL;
    *ret = (Creation){json_array(), .was_pooled = true};
    return g_steal_pointer(&workspace);
}

/* The token stays in memory, and the row has the rest of what is taken out here. */
static void add_choices(WorkspaceRow *row, const OriginOptions *options, const json_t *extras)
{
    g_autoptr(json_t) choices = choices_of(row), request = json_copy((json_t *)options->params);
    for (const char *const *name = STRV("git_token", "repo", "env", "allow"); *name; name++)
        json_object_del(request, *name);
    if (!origin_is_fetched(row))
        json_object_set(choices, CHOICE_REQUEST, request);
    json_object_update(choices, (json_t *)extras);
    if (json_get_flag(extras, CHOICE_NEW_BRANCH))
        string_replace(&row->pool_key, NULL);
    g_free(row->choices);
    row->choices = json_to_line(choices);
}

/* Only a row that is stored is sure of its name. */
static bool name_branch(Engine *engine, WorkspaceRow *row, GError **error)
{
    row->push_branch = g_strdup(row->name);
    g_free(row->branch);
    row->branch = g_strconcat(BRANCH_PREFIX, row->name, NULL);
    return store_set_origin(engine->store, row, error);
}

static bool acknowledge(Workspace *workspace, const Origin *origin, const json_t *extras,
                        const Wait *wait, GError **error)
{
    WorkspaceRow *row = origin->row;
    bool needs_branch = json_get_flag(extras, CHOICE_NEW_BRANCH) && !row->push_branch;
    return (!needs_branch || name_branch(origin->engine, row, error)) &&
           take_origin(workspace, origin, wait, error) &&
           store_set_state(origin->engine->store, row->id, STATE_STARTING, START_WAS_CUT, true,
                           error);
}

static Workspace *begin(Engine *engine, const Caller *caller, const OriginOptions *options,
                        const json_t *extras, Creation *ret, GError **error)
{
    OriginOptions deferring = *options;
    deferring.defers_fetch = true;
    g_autoptr(Origin) origin = naming_check(options->name, error)
                                   ? origin_prepare(engine, caller, &deferring, NULL, error)
                                   : NULL;
    if (!origin)
        return NULL;
    add_choices(origin->row, options, extras);
    workspace_expect(engine, origin->row->id);
    g_autoptr(Workspace) workspace = get_with_token(engine, caller, options, origin->row);
    /* Before the row can be found, so that nobody else starts it. */
    Provision *provision = provision_claim(workspace, caller, error);
    if (!provision || !naming_add_row(engine, origin->row, options->name, error) ||
        !acknowledge(workspace, origin, extras, &caller->wait, error)) {
        provision_free(provision);
        lifecycle_discard_unborn(workspace);
        return NULL;
    }
    origin->was_used = true;
    *ret = (Creation){json_incref(origin->left_out), .provision = provision};
    return g_steal_pointer(&workspace);
}

Workspace *workspace_begin(Engine *engine, const Caller *caller, const OriginOptions *options,
                           const json_t *extras, Creation *ret, GError **error)
{
    g_autoptr(PoolClaim) claim = NULL;
    g_autoptr(WorkspaceRow) pooled = NULL;
    if (!json_get_flag(extras, CHOICE_NEW_BRANCH) &&
        !(pool_claim(caller, options, &claim, error) &&
          pool_find(engine, caller, options, claim, &pooled, error)))
        return NULL;
    if (!pooled)
        return begin(engine, caller, options, extras, ret, error);
    if (!state_check_startable(pooled, error))
        return NULL;
    Workspace *workspace = get_with_token(engine, caller, options, pooled);
    /* If it cannot be woken now, its first use does that. */
    *ret = (Creation){json_array(), true, provision_claim(workspace, caller, NULL)};
    return workspace;
}

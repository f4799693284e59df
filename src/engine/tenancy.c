#include "engine/tenancy.h"

#include "engine/access.h"
#include "engine/queue.h"

/* In the place of a person, or of keys. It equals none. */
#define SEVERAL "several"

/* NULL if they bring none. A key in the settings is everybody's. */
static char *digest_of_keys(const Caller *caller)
{
    g_autoptr(GString) keys = g_string_new(NULL);
    for (const VendorFacts *facts = vendors; facts < vendors + VENDORS; facts++) {
        const char *key = variable_get(caller_variables(caller), facts->key_variable);
        if (key)
            g_string_append_printf(keys, "%s=%s\n", facts->name, key);
    }
    return keys->len ? g_compute_checksum_for_string(G_CHECKSUM_SHA256, keys->str, -1) : NULL;
}

static bool check_may_use(Workspace *workspace, const Caller *caller, GError **error)
{
    if (caller->role == ROLE_OPERATOR)
        return true;
    g_autoptr(WorkspaceRow) row = store_workspace(workspace->engine->store, workspace->id, error);
    return row && access_check_use(workspace->engine, caller, row, error);
}

static bool refuse_company(GError **error)
{
    return fail(error, ERROR_CONFLICT,
                "somebody whose model keys are not yours is working in this sandbox, where each of "
                "you could spend the other's. Wait for them, and then go on or fork the workspace");
}

static bool evict(Workspace *workspace, bool is_in_use, GError **error)
{
    if (is_in_use)
        return refuse_company(error);
    if (workspace->box->was_used)
        workspace_notice(workspace, "The sandbox starts again for somebody with other model keys. "
                                    "Its files stay, and its processes end.");
    box_unref(workspace_take_box(workspace));
    return true;
}

bool tenancy_enter(Workspace *workspace, const Caller *caller, bool is_in_use, GError **error)
{
    Tenant *tenant = &workspace->tenant;
    g_autofree char *digest = digest_of_keys(caller);
    if (!check_may_use(workspace, caller, error))
        return false;
    if (!workspace->box)
        *tenant = (Tenant){0};
    /* The operator could read every key anyway, and this one brings none to be taken. */
    if (!digest && caller->role == ROLE_OPERATOR)
        return true;
    const char *keys = digest ? digest : "";
    bool is_vacant = !*tenant->person_id;
    bool is_same_person = is_vacant || g_str_equal(tenant->person_id, caller->person_id);
    bool has_same_keys = is_vacant || g_str_equal(tenant->keys, keys);
    bool must_evict = !is_same_person && !has_same_keys;
    if (must_evict && !evict(workspace, is_in_use, error))
        return false;
    g_strlcpy(tenant->person_id, must_evict || is_same_person ? caller->person_id : SEVERAL,
              sizeof tenant->person_id);
    g_strlcpy(tenant->keys, must_evict || has_same_keys ? keys : SEVERAL, sizeof tenant->keys);
    return true;
}

bool tenancy_check_may_join(const Caller *starter, const Caller *caller, GError **error)
{
    g_autofree char *own = digest_of_keys(caller), *theirs = digest_of_keys(starter);
    return caller->role == ROLE_OPERATOR || g_str_equal(starter->person_id, caller->person_id) ||
           g_strcmp0(own, theirs) == 0 || refuse_company(error);
}

bool tenancy_check_may_steer(Engine *engine, const char *workspace_id, const Caller *caller,
                             GError **error)
{
    g_autoptr(Workspace) workspace = workspace_get(engine, workspace_id);
    g_autoptr(GPtrArray) turns = turns_list(workspace, NULL);
    for (guint i = 0; i < turns->len; i++) {
        const Turn *turn = turns->pdata[i];
        if (turn->harness && flag_is_raised(turn->begun) &&
            !tenancy_check_may_join(turn->caller, caller, error))
            return false;
    }
    return true;
}

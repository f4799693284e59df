#include <string.h>

#include "api/handlers.h"
#include "engine/draft.h"
#include "engine/keep.h"
#include "wire/tree.h"

/* The "paths" parameter as a set of plain paths. `*ret` stays NULL if it means everything. */
static bool named_paths(const Call *call, GHashTable **ret, GError **error)
{
    g_auto(GStrv) given = call_bytes_list(call, "paths");
    g_autoptr(GHashTable) named = string_set_new();
    for (char **each = given; each && *each; each++) {
        g_autofree char *inside = g_canonicalize_filename(*each, SANDBOX_PROJECT);
        if (!**each || !path_is_within(inside, SANDBOX_PROJECT))
            return fail(error, ERROR_FORBIDDEN,
                        "\"%s\" is outside the project. Paths count from its top", *each);
        const char *path = inside + strlen(SANDBOX_PROJECT);
        if (*path && !path_is_plain(path + 1))
            return fail(error, ERROR_INVALID, "\"%s\" is too long for a path", *each);
        g_hash_table_add(named, g_strdup(path + (*path == '/')));
    }
    if (given && !g_hash_table_contains(named, ""))
        *ret = g_steal_pointer(&named);
    return true;
}

/* {workspace, `key`: `value`}. Takes `value`, which is NULL after a failure. */
static json_t *with_status(const Call *call, const char *key, json_t *value, GError **error)
{
    g_autoptr(json_t) owned = value;
    json_t *status = owned ? describe_workspace(call, call->row->id, error) : NULL;
    return status ? json_pack("{so sO}", "workspace", status, key, owned) : NULL;
}

json_t *handle_diff(const Call *call, GError **error)
{
    if (!draft_send_patch(call->engine, call->row, call->caller, error))
        return NULL;
    return draft_describe(call->engine, call->row, &call->caller->wait, error);
}

json_t *handle_keep(const Call *call, GError **error)
{
    g_autoptr(GHashTable) named = NULL;
    g_autoptr(Workspace) workspace = workspace_get(call->engine, call->row->id);
    g_autoptr(Lease) lease = named_paths(call, &named, error)
                                 ? workspace_lease(workspace, call->caller, NULL, error)
                                 : NULL;
    if (!lease)
        return NULL;
    return with_status(
        call, "kept", keep_changes(lease, &(Selection){.named = named}, &call->caller->wait, error),
        error);
}

json_t *handle_drop(const Call *call, GError **error)
{
    g_autoptr(GHashTable) named = NULL;
    g_autoptr(Workspace) workspace = workspace_get(call->engine, call->row->id);
    g_autoptr(Lease) lease = named_paths(call, &named, error)
                                 ? workspace_lease(workspace, call->caller, NULL, error)
                                 : NULL;
    if (!lease)
        return NULL;
    return with_status(call, "dropped", draft_drop(lease, named, &call->caller->wait, error),
                       error);
}

json_t *handle_apply(const Call *call, GError **error)
{
    g_autoptr(Workspace) workspace = workspace_get(call->engine, call->row->id);
    return with_status(call, "files", draft_apply(workspace, call->caller, error), error);
}

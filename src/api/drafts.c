#include <string.h>

#include "api/handlers.h"
#include "engine/draft.h"
#include "engine/keep.h"
#include "engine/marks.h"
#include "store/sessions.h"
#include "wire/tree.h"

/* The "paths" parameter as a set of plain paths. `*ret` stays NULL if it means everything. One
 * that begins with . or .. counts from where commands start, and any other from `folder`. */
static bool named_paths(const Call *call, const char *folder, GHashTable **ret, GError **error)
{
    g_auto(GStrv) given = call_bytes_list(call, "paths");
    g_autofree char *project = call_project(call);
    g_autoptr(GHashTable) named = string_set_new();
    for (char **each = given; each && *each; each++) {
        g_autofree char *from = g_regex_match_simple("^\\.\\.?(/|\\z)", *each, G_REGEX_RAW, 0)
                                    ? call_start_folder(call)
                                    : g_strdup(folder);
        g_autofree char *inside = g_canonicalize_filename(*each, from);
        if (!**each || !path_is_within(inside, project))
            return fail(error, ERROR_FORBIDDEN,
                        "\"%s\" is outside the project. Paths count from its top", *each);
        const char *path = inside + strlen(project);
        if (*path && !path_is_plain(path + 1))
            return fail(error, ERROR_INVALID, "\"%s\" is too long for a path", *each);
        g_hash_table_add(named, g_strdup(path + (*path == '/')));
    }
    if (given && !g_hash_table_contains(named, ""))
        *ret = g_steal_pointer(&named);
    return true;
}

/* The row as though its draft were that turn's work alone. */
static bool narrow_to_turn(WorkspaceRow *row, Store *store, json_int_t number, GError **error)
{
    g_autoptr(GPtrArray) turns = store_turns(store, row->id, error);
    if (!turns)
        return false;
    if (number < 1 || number > turns->len)
        return fail(error, ERROR_NOT_FOUND, "%s has had %u turn%s, so there is no turn %lld",
                    row->name, turns->len, turns->len == 1 ? "" : "s", number);
    const TurnRow *turn = turns->pdata[number - 1];
    if (!turn->before_tree)
        return fail(error, ERROR_CONFLICT,
                    "turn %lld has kept nothing: it is still running, or was cut short", number);
    string_replace(&row->base_tree, turn->before_tree);
    string_replace(&row->draft_tree, turn->draft_tree);
    return true;
}

json_t *handle_diff(const Call *call, GError **error)
{
    const json_t *turn = json_object_get(call->params, "turn");
    g_autoptr(WorkspaceRow) row = store_workspace(call->engine->store, call->row->id, error);
    if (!row ||
        (json_is_integer(turn) &&
         !narrow_to_turn(row, call->engine->store, json_integer_value(turn), error)) ||
        !draft_send_patch(call->engine, row, call->caller, json_get_flag(call->params, "text_only"),
                          error))
        return NULL;
    g_autoptr(json_t) status = describe_workspace(call, row->id, error);
    if (status && json_is_integer(turn) &&
        json_object_set_new(status, "draft",
                            draft_describe(call->engine, row, &call->caller->wait, error)))
        return NULL;
    return g_steal_pointer(&status);
}

typedef json_t *PathAction(const Lease *lease, GHashTable *named, const Wait *wait, GError **error);

static json_t *act_from(const Call *call, const char *folder, PathAction *act, GError **error)
{
    g_autoptr(GHashTable) named = NULL;
    g_autoptr(Workspace) workspace = call_workspace(call);
    g_autoptr(Lease) lease = named_paths(call, folder, &named, error)
                                 ? workspace_lease(workspace, call->caller, NULL, error)
                                 : NULL;
    return lease ? act(lease, named, &call->caller->wait, error) : NULL;
}

/* Paths count from the top, as they are printed. If they name nothing there, they count from the
 * subfolder where commands start. */
static json_t *act_on_paths(const Call *call, PathAction *act, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autofree char *project = call_project(call);
    json_t *result = act_from(call, project, act, &cause);
    g_autofree char *subfolder = call_start_folder(call);
    if (*call->row->subfolder && error_is(cause, ERROR_NOT_FOUND))
        return act_from(call, subfolder, act, error);
    if (!result)
        fail_with(error, &cause);
    return result;
}

static json_t *keep_named(const Lease *lease, GHashTable *named, const Wait *wait, GError **error)
{
    return named || marks_salvage(lease, NULL, error)
               ? keep_changes(lease, &(Selection){.named = named}, wait, error)
               : NULL;
}

json_t *handle_keep(const Call *call, GError **error)
{
    return with_status(call, "kept", act_on_paths(call, keep_named, error), error);
}

json_t *handle_drop(const Call *call, GError **error)
{
    return with_status(call, "dropped", act_on_paths(call, draft_drop, error), error);
}

json_t *handle_apply(const Call *call, GError **error)
{
    g_autoptr(Workspace) workspace = call_workspace(call);
    g_autoptr(json_t) applied = draft_apply(workspace, call->caller, call_demand(call), error);
    return applied && !json_object_set_new(applied, "workspace",
                                           describe_workspace(call, call->row->id, error))
               ? g_steal_pointer(&applied)
               : NULL;
}

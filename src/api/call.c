#include "api/call.h"

#include <string.h>

#include "engine/choices.h"
#include "store/audit.h"
#include "store/projects.h"
#include "wire/tree.h"

#define NAMES_SHOWN 8

static json_t *notes_on(const Call *call, const char *topic)
{
    if (!json_object_get(call->notes, topic))
        json_object_set_new(call->notes, topic, json_object());
    return json_object_get(call->notes, topic);
}

json_t *call_extras(const Call *call)
{
    return notes_on(call, "extras");
}

void call_note_field(const Call *call, const char *name, const char *field)
{
    json_object_set_new(notes_on(call, "fields"), name, json_string(field));
}

const json_t *call_fields(const Call *call)
{
    return notes_on(call, "fields");
}

void call_note_detail(const Call *call, json_t *detail)
{
    json_object_set_new(call->notes, "detail", detail);
}

json_t *call_detail(const Call *call)
{
    return json_object_get(call->notes, "detail");
}

char *call_bytes(const Call *call, const char *name)
{
    return json_to_bytes(json_object_get(call->params, name));
}

char **call_bytes_list(const Call *call, const char *name)
{
    return json_to_bytes_list(json_object_get(call->params, name));
}

gint64 call_ms(const Call *call, const char *name)
{
    double seconds = json_number_value(json_object_get(call->params, name));
    return seconds > 0 ? MAX((gint64)(seconds * 1000), 1) : 0;
}

Workspace *call_workspace(const Call *call)
{
    return workspace_get(call->engine, call->row->id);
}

char *call_project(const Call *call)
{
    g_autoptr(json_t) choices = choices_of(call->row);
    return choices_project(choices);
}

char *call_start_folder(const Call *call)
{
    g_autofree char *project = call_project(call);
    return g_build_filename(project, call->row->subfolder, NULL);
}

char *call_path(const Call *call, const char *name, GError **error)
{
    g_autofree char *given = call_bytes(call, name), *start = call_start_folder(call);
    g_autofree char *path = g_canonicalize_filename(given ? given : ".", start);
    if ((!given || *given) && strlen(path) < PATH_MAX)
        return g_strdup(path + g_str_has_prefix(path, "//"));
    fail(error, ERROR_INVALID, "\"%s\" must have from 1 to %d bytes", name, PATH_MAX - 1);
    return NULL;
}

Lease *call_lease_for_path(const Call *call, const char *program, char **ret_path, GError **error)
{
    g_autoptr(Workspace) workspace = call_workspace(call);
    *ret_path = call_path(call, "path", error);
    return *ret_path ? workspace_lease(workspace, call->caller, program, error) : NULL;
}

void call_audit(const Call *call, const char *action, json_t *details)
{
    audit_add(call->engine->store, call->caller->team_id, call->caller->person_id, action, details);
}

Demand call_demand(const Call *call)
{
    return (Demand){json_get_flag(call->params, "unchecked"),
                    json_get_flag(call->params, "require_check"),
                    .tree = json_get_string(call->params, "tree")};
}

OriginOptions call_origin_options(const Call *call)
{
    return (OriginOptions){
        .name = call_bytes(call, "name"),
        .folder = call_bytes(call, "repo"),
        .base = call_bytes(call, "base"),
        .provider = call_bytes(call, "provider"),
        .variables = call_bytes_list(call, "env"),
        .is_empty = json_get_flag(call->params, "empty"),
        .params = call->params,
    };
}

/* One that is removed meanwhile is left out. */
static GPtrArray *read_around(Engine *engine, const Caller *caller, GError **error)
{
    g_autoptr(json_t) found =
        store_workspaces_around(engine->store, caller->team_id, caller->folder, error);
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func((GDestroyNotify)workspace_row_free);
    for (size_t i = 0; i < json_array_size(found); i++) {
        g_autoptr(GError) cause = NULL;
        const char *id = json_get_string(json_array_get(found, i), "id");
        WorkspaceRow *row = store_workspace(engine->store, id, &cause);
        if (row) {
            g_ptr_array_add(rows, row);
        } else if (!error_is(cause, ERROR_NOT_FOUND)) {
            fail_with(error, &cause);
            return NULL;
        }
    }
    return found ? g_steal_pointer(&rows) : NULL;
}

/* Those of the nearest project at or above the caller's folder. Another checkout in between is a
 * project of its own, even if it has no workspace. */
static GPtrArray *in_folder(Engine *engine, const Caller *caller, GError **error)
{
    GPtrArray *rows = read_around(engine, caller, error);
    const char *nearest = "";
    for (guint i = 0; rows && caller->folder && i < rows->len; i++) {
        const char *folder = ((WorkspaceRow *)rows->pdata[i])->folder;
        if (path_is_within(caller->folder, folder) && strlen(folder) > strlen(nearest))
            nearest = folder;
    }
    g_autofree char *project = g_strdup(nearest);
    g_autofree char *above = g_strdup(*project ? caller->folder : "");
    for (; strlen(above) > strlen(project); *strrchr(above, '/') = '\0') {
        g_autofree char *git = g_build_filename(above, ".git", NULL);
        if (g_file_test(git, G_FILE_TEST_EXISTS)) {
            *project = '\0';
            break;
        }
    }
    for (guint i = rows ? rows->len : 0; i-- > 0;)
        if (!*project || !g_str_equal(((WorkspaceRow *)rows->pdata[i])->folder, project))
            g_ptr_array_remove_index(rows, i);
    return rows;
}

WorkspaceRow *call_find_workspace(Engine *engine, const Caller *caller, const char *text,
                                  GError **error)
{
    g_autoptr(GPtrArray) rows =
        text ? store_match_workspaces(engine->store, caller->team_id, text, error)
             : in_folder(engine, caller, error);
    if (!rows)
        return NULL;
    if (rows->len == 1)
        return g_ptr_array_steal_index(rows, 0);

    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (guint i = 0; i < rows->len; i++)
        g_ptr_array_add(names, ((WorkspaceRow *)rows->pdata[i])->name);
    g_autofree char *list = string_list_summary(names, NAMES_SHOWN);
    if (rows->len)
        fail(error, ERROR_INVALID, "%s %u workspaces: %s. Name one",
             text ? "that id prefix fits" : "this folder has", rows->len, list);
    else if (text)
        fail(error, ERROR_NOT_FOUND, "there is no workspace called \"%s\". `paddock ls` lists them",
             text);
    else
        fail(error, ERROR_NOT_FOUND,
             "this folder has no workspace. Name one from `paddock ls`, or make one with `paddock "
             "new`");
    return NULL;
}

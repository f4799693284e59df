#include "server/mcp/mandate.h"

#include "base/files.h"
#include "base/state.h"
#include "base/threads.h"
#include "client/call.h"
#include "engine/naming.h"
#include "wire/scope.h"

#define RECORDS "mcp"

/* Now, so that a name cannot come to mean another workspace. */
static bool borrow(Mandate *mandate, const json_t *names, GError **error)
{
    for (size_t i = 0; i < json_array_size(names); i++) {
        g_autoptr(json_t) params = json_pack("{sO}", "workspace", json_array_get(names, i));
        g_autoptr(json_t) status =
            client_call(mandate->client, "workspace.get", params, NULL, error);
        if (!status)
            return fail_prefix(error, "--workspace");
        json_object_set(mandate->lent, json_get_string(status, "workspace_name"),
                        json_object_get(status, "workspace_id"));
    }
    return true;
}

static char *name_records(const Mandate *mandate)
{
    auto_free char *folder = getcwd(NULL, 0);
    g_autoptr(json_t) key =
        json_pack("[s? o O]", mandate->login.url, json_bytes(folder), mandate->grants);
    g_autofree char *name = json_digest(key);
    return g_build_filename(mandate->client->state_folder, RECORDS, name, NULL);
}

bool mandate_open(Mandate *mandate, const char *path, GError **error)
{
    g_autofree char *programs = program_folder();
    g_autoptr(json_t) given = json_read_file(path, error);
    *mandate = (Mandate){client_new(NULL, programs),
                         .grants = json_incref(json_object_get(given, "params")),
                         .options = json_incref(json_object_get(given, "options")),
                         .lent = json_object(), .used = json_array()};
    mandate->client->login = &mandate->login;
    if (!given || !login_find(mandate->client->state_folder, &mandate->login, error) ||
        !borrow(mandate, json_object_get(mandate->grants, "lend"), error))
        return false;
    json_object_del(mandate->grants, "lend");
    mandate->records = name_records(mandate);
    return true;
}

void mandate_clear(Mandate *mandate)
{
    client_free(mandate->client);
    login_clear(&mandate->login);
    json_decref(mandate->grants);
    json_decref(mandate->options);
    json_decref(mandate->lent);
    json_decref(mandate->used);
    g_free(mandate->records);
}

/* Read each time, since another client in the same folder may be making them too. */
json_t *mandate_made(const Mandate *mandate)
{
    json_t *made = json_object();
    g_autoptr(GDir) folder = g_dir_open(mandate->records, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *path = g_build_filename(mandate->records, name, NULL), *id = NULL;
        if (g_file_get_contents(path, &id, NULL, NULL) && g_uuid_string_is_valid(id))
            json_object_set_new(made, name, json_string(id));
    }
    return made;
}

static char *look_up(const Mandate *mandate, const char *text)
{
    g_autoptr(json_t) known = mandate_made(mandate);
    json_object_update(known, mandate->lent);
    const char *name;
    json_t *id;
    json_object_foreach (known, name, id) {
        if (g_strcmp0(text, name) == 0 || g_strcmp0(text, json_string_value(id)) == 0)
            return g_strdup(json_string_value(id));
    }
    return NULL;
}

char *mandate_find(const Mandate *mandate, const char *text, GError **error)
{
    char *id = look_up(mandate, text);
    if (!id)
        fail(error, ERROR_NOT_FOUND,
             "you have no workspace called \"%s\". list_workspaces shows yours. The person can "
             "lend you another by starting this server as `paddock mcp --workspace NAME`",
             text);
    return id;
}

const char *mandate_lent_name(const Mandate *mandate, const json_t *id)
{
    const char *name;
    json_t *each;
    json_object_foreach (mandate->lent, name, each) {
        if (json_equal(each, id))
            return name;
    }
    return NULL;
}

void mandate_note_use(Mandate *mandate, const json_t *id)
{
    LOCKED(&mandate->lock);
    if (!mandate_lent_name(mandate, id) && !json_list_has(mandate->used, json_string_value(id)))
        json_array_append_new(mandate->used, json_deep_copy(id));
}

bool mandate_covers(const Mandate *mandate, const json_t *workspace)
{
    g_autofree char *id = look_up(mandate, json_get_string(workspace, "workspace_name"));
    return id && json_has_string(workspace, "workspace_id", id);
}

/* The name may come from a server, which must not choose what is written here. */
static char *record_of(const Mandate *mandate, const json_t *workspace, GError **error)
{
    const char *name = json_get_string(workspace, "workspace_name");
    return naming_check(name ? name : "", error) ? g_build_filename(mandate->records, name, NULL)
                                                 : NULL;
}

bool mandate_record(const Mandate *mandate, const json_t *workspace, GError **error)
{
    const char *id = json_get_string(workspace, "workspace_id");
    auto_close int state = state_open(mandate->client->state_folder, error);
    g_autofree char *record = state >= 0 ? record_of(mandate, workspace, error) : NULL;
    return record && file_write(record, id ? id : "", -1, error);
}

void mandate_forget(const Mandate *mandate, const json_t *workspace)
{
    g_autofree char *record = record_of(mandate, workspace, NULL);
    if (record && mandate_covers(mandate, workspace))
        unlink(record);
}

bool mandate_reserve(Mandate *mandate)
{
    LOCKED(&mandate->lock);
    g_autoptr(json_t) made = mandate_made(mandate);
    bool has_room = json_object_size(made) + mandate->making < MANDATE_WORKSPACES_MAX;
    mandate->making += has_room;
    return has_room;
}

void mandate_release(Mandate *mandate)
{
    LOCKED(&mandate->lock);
    mandate->making--;
}

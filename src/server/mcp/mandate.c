#include "server/mcp/mandate.h"

#include "api/call.h"
#include "base/files.h"
#include "base/state.h"
#include "base/threads.h"
#include "client/call.h"
#include "engine/naming.h"
#include "server/framed.h"
#include "wire/scope.h"

#define RECORDS "mcp"

/* So that the person hears of a mistake, and not the agent. No engine is started for this. A server
 * has settings and folders of its own, and judges when it is asked. */
static bool check_grants(const Mandate *mandate, GError **error)
{
    const Client *client = mandate->client;
    g_autofree char *state = path_real(client->state_folder);
    Engine engine = {state ? state : client->state_folder, client->settings_file};
    g_autoptr(json_t) about = client_describe_caller();
    g_auto(OriginOptions) options = call_origin_options(&(Call){.params = mandate->grants});
    g_auto(Caller) caller = {.role = ROLE_OPERATOR,
                             .settings = settings_load(client->settings_file, error),
                             .wait = wait_forever};
    return caller.settings && framed_read_whereabouts(&caller, about, error) &&
           origin_foresee(&engine, &caller, &options, error);
}

static char *name_records(const Mandate *mandate)
{
    auto_free char *folder = getcwd(NULL, 0);
    g_autoptr(json_t) key =
        json_pack("[s? o O]", mandate->login.url, json_bytes(folder), mandate->grants);
    g_autofree char *name = json_digest(key);
    return g_build_filename(mandate->client->state_folder, RECORDS, name, NULL);
}

/* The name may come from a server, which must not choose what is written here. */
static char *record_of(const Mandate *mandate, const char *name, GError **error)
{
    return naming_check(name ? name : "", error) ? g_build_filename(mandate->records, name, NULL)
                                                 : NULL;
}

/* A lent workspace may have the name of one that was made and is gone. From here on, a record with
 * a lent one's name is the newer of the two. */
static void forget_namesakes(const Mandate *mandate)
{
    g_autoptr(json_t) made = mandate_made(mandate);
    const char *name;
    json_t *id;
    json_object_foreach (mandate->lent, name, id) {
        g_autofree char *record = record_of(mandate, name, NULL);
        if (record && !json_equal(json_object_get(made, name), id))
            unlink(record);
    }
}

bool mandate_open(Mandate *mandate, const char *path, GError **error)
{
    g_autofree char *programs = program_folder();
    g_autoptr(json_t) given = json_read_file(path, error);
    *mandate = (Mandate){client_new(NULL, programs),
                         .grants = json_incref(json_object_get(given, "params")),
                         .options = json_incref(json_object_get(given, "options")),
                         .lent = json_incref(json_object_get(given, "lent")), .used = json_array()};
    mandate->client->login = &mandate->login;
    if (!given || !login_find(mandate->client->state_folder, &mandate->login, error) ||
        (!mandate->login.url && !check_grants(mandate, error)))
        return false;
    mandate->records = name_records(mandate);
    forget_namesakes(mandate);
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
    json_object_update_missing(known, mandate->lent);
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

bool mandate_record(const Mandate *mandate, const json_t *workspace, GError **error)
{
    const char *id = json_get_string(workspace, "workspace_id");
    auto_close int state = state_open(mandate->client->state_folder, error);
    g_autofree char *record =
        state >= 0 ? record_of(mandate, json_get_string(workspace, "workspace_name"), error) : NULL;
    return record && file_write(record, id ? id : "", -1, error);
}

void mandate_forget(const Mandate *mandate, const json_t *workspace)
{
    g_autofree char *record =
        record_of(mandate, json_get_string(workspace, "workspace_name"), NULL);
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

#include "api/handlers.h"
#include "engine/attachments.h"
#include "engine/keep.h"
#include "engine/sandbox_files.h"
#include "engine/tools.h"
#include "policy/names.h"
#include "wire/tree.h"

static bool check_policy(const Call *call, const char *tool, GError **error)
{
    if (!json_get_flag(call->params, "as_agent"))
        return true;
    g_autoptr(Workspace) workspace = call_workspace(call);
    g_autofree char *path = call_path(call, "path", error);
    return path && tools_check_policy(workspace, tool, path, error);
}

static GBytes *content_as_called(const Call *call, GError **error)
{
    const char *text = json_get_string(call->params, "content");
    const char *encoded = json_get_string(call->params, "content_b64");
    gsize size;
    if (!text == !encoded) {
        fail(error, ERROR_INVALID, "\"content\" or \"content_b64\" is needed, and not both");
        return NULL;
    }
    if (text)
        return g_bytes_new_static(text, strlen(text));
    /* base64(1) breaks its lines. */
    g_auto(GStrv) lines = g_strsplit_set(encoded, "\r\n", -1);
    g_autofree char *joined = g_strjoinv("", lines);
    if (!is_base64(joined)) {
        fail(error, ERROR_INVALID, "\"content_b64\" is not base64");
        return NULL;
    }
    guchar *bytes = g_base64_decode(joined, &size);
    return g_bytes_new_take(bytes, size);
}

/* `*ret` stays NULL unless the file is to be kept. */
static bool name_for_keeping(const Call *call, GHashTable **ret, GError **error)
{
    if (!json_get_flag(call->params, "keep"))
        return true;
    g_autofree char *path = call_path(call, "path", error), *project = call_project(call);
    if (!path)
        return false;
    bool is_inside = path_is_within(path, project) && !g_str_equal(path, project);
    if (json_get_flag(call->params, "as_agent") &&
        !(is_inside && name_fits_draft(path + strlen(project) + 1)))
        return true;
    if (!is_inside)
        return fail(error, ERROR_INVALID, "\"keep\" is for a file in the project");
    *ret = string_set_new();
    return g_hash_table_add(*ret, g_strdup(path + strlen(project) + 1));
}

json_t *handle_file_write(const Call *call, GError **error)
{
    const Wait *wait = &call->caller->wait;
    g_autoptr(GBytes) content = content_as_called(call, error);
    g_autoptr(GHashTable) named = NULL;
    g_autofree char *path = NULL;
    g_autoptr(Lease) lease =
        content && check_policy(call, "Write", error) && name_for_keeping(call, &named, error)
            ? call_lease_for_path(call, SANDBOX_GUEST, &path, error)
            : NULL;
    if (!lease || !sandbox_write_file(lease->box->sandbox, path, g_bytes_get_data(content, NULL),
                                      g_bytes_get_size(content), wait, error))
        return NULL;
    /* That an agent writes an ignored file does not mean that it wants it kept. */
    Selection selection = json_get_flag(call->params, "as_agent") ? (Selection){.only = named}
                                                                  : (Selection){.named = named};
    json_t *kept = named ? keep_changes(lease, &selection, wait, error) : NULL;
    return !named || kept ? json_pack("{so so?}", "path", json_text(path), "kept", kept) : NULL;
}

json_t *handle_file_read(const Call *call, GError **error)
{
    g_autofree char *path = NULL;
    g_autoptr(Lease) lease =
        check_policy(call, "Read", error) ? call_lease_for_path(call, NULL, &path, error) : NULL;
    return lease ? sandbox_send_file(lease->box->sandbox, path, call->caller, error) : NULL;
}

json_t *handle_folder(const Call *call, GError **error)
{
    g_autofree char *path = NULL;
    g_autoptr(Lease) lease = call_lease_for_path(call, NULL, &path, error);
    json_t *listing =
        lease ? sandbox_list_folder(lease->box->sandbox, path, &call->caller->wait, error) : NULL;
    json_object_set_new(listing, "path", json_text(path));
    return listing;
}

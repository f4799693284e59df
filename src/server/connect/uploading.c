#include "server/connect/uploading.h"

#include <unistd.h>

#include "repo/enclosure.h"
#include "repo/sending.h"
#include "repo/url.h"
#include "server/connect/known.h"

#define LEFT_OUT_MAX 1000

typedef struct {
    Scratch *scratch;
    Capture *capture;
    char *included; /* A tree, or NULL. */
} Upload;

static void upload_clear(Upload *upload)
{
    capture_free(upload->capture);
    scratch_free(upload->scratch);
    g_free(upload->included);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Upload, upload_clear)

static bool take(Upload *upload, const Line *line, const char *folder, const char *base,
                 const char *branch, GError **error)
{
    const Caller *caller = line->caller;
    upload->scratch = known_scratch(line, error);
    if (!upload->scratch)
        return false;
    g_autofree char *state = path_real(line->state);
    CaptureRequest request = {folder,        base,
                              branch,        caller_variables(caller),
                              state,         upload->scratch->path,
                              &caller->wait, .needs_no_pack = true};
    upload->capture = capture_folder(&request, error);
    return upload->capture != NULL;
}

static bool talk(Courier *courier, void *data, GError **error)
{
    const Upload *upload = data;
    return sending_send(courier, upload->capture, upload->included, error);
}

static bool send_upload(Upload *upload, const Line *line, const char *for_sync, GError **error)
{
    const Capture *capture = upload->capture;
    g_autoptr(json_t) params = json_pack("{so ss ss*}", "folder", json_bytes(capture->root),
                                         "format", capture->format, "for_sync", for_sync);
    g_autoptr(json_t) result = line_call(line, "upload.send", params, NULL, talk, upload, error);
    json_array_extend(capture->left_out, json_object_get(result, "left_out"));
    while (json_array_size(capture->left_out) > LEFT_OUT_MAX)
        json_array_remove(capture->left_out, json_array_size(capture->left_out) - 1);
    return result != NULL;
}

static json_t *describe(const Upload *upload, char **includes)
{
    const Capture *capture = upload->capture;
    return json_pack("{so so ss? so so sb ss so sO so ss?}", "folder", json_bytes(capture->root),
                     "subfolder", json_bytes(capture->subfolder), "head", capture->head, "branch",
                     json_bytes(capture->branch ? git_branch_name(capture->branch) : NULL),
                     "base_branch", json_bytes(capture->base_branch), "continues",
                     capture->continues, "tree", capture->tree, "excludes",
                     json_bytes(capture->excludes), "left_out", capture->left_out, "include",
                     json_bytes_list((const char *const *)includes), "included", upload->included);
}

static char *folder_meant(const Caller *caller, const char *repo, GError **error)
{
    if (repo && g_path_is_absolute(repo))
        return g_strdup(repo);
    if (!caller->folder)
        fail(error, ERROR_NOT_FOUND,
             "the current folder no longer exists. Go to a project's folder");
    return caller->folder ? g_build_filename(caller->folder, repo, NULL) : NULL;
}

static bool has_other_origin(const Caller *caller, const json_t *params, const char *repo)
{
    g_autofree char *folder = folder_meant(caller, repo, NULL);
    return json_get_flag(params, "empty") || json_is_object(json_object_get(params, "upload")) ||
           (repo && url_is_meant(repo) && (!folder || access(folder, F_OK) < 0));
}

bool uploading_replace_origin(const Line *line, json_t *params, GError **error)
{
    const Caller *caller = line->caller;
    g_autofree char *repo = json_to_bytes(json_object_get(params, "repo"));
    if (has_other_origin(caller, params, repo))
        return true;
    g_autofree char *base = json_to_bytes(json_object_get(params, "base"));
    g_autofree char *folder = folder_meant(caller, repo, error);
    const char *branch = json_get_string(params, "branch");
    g_auto(Upload) upload = {0};
    if (!folder || (branch && !git_check_branch(branch, &caller->wait, error)) ||
        !take(&upload, line, folder, base, branch, error))
        return false;
    const Capture *capture = upload.capture;
    g_auto(GStrv) includes = json_to_bytes_list(json_object_get(params, "include"));
    if (includes && !(upload.included = enclosure_make(capture, caller->folder, includes, error)))
        return false;
    if (!send_upload(&upload, line, NULL, error) || !known_add(line, capture->root, NULL, error) ||
        !known_add(line, capture->root, capture->base_branch, error))
        return false;
    json_object_del(params, "repo");
    json_object_del(params, "include");
    json_object_set_new(params, "upload", describe(&upload, includes));
    return true;
}

json_t *uploading_look_up(const Line *line, const json_t *params, const char *folder,
                          GError **error)
{
    g_autoptr(json_t) named = json_pack("{sO*}", "workspace", json_object_get(params, "workspace"));
    g_autoptr(json_t) status = line_call(line, "workspace.get", named, folder, NULL, NULL, error);
    if (!status ||
        (json_get_string(status, "workspace_id") && json_get_string(status, "workspace_name") &&
         (!json_get_flag(status, "uploaded") || json_get_string(status, "folder"))))
        return g_steal_pointer(&status);
    fail(error, ERROR_FAILED, "%s described no workspace", line->url);
    return NULL;
}

bool uploading_send_tip(const Line *line, const json_t *params, const char *folder, GError **error)
{
    g_autoptr(json_t) status = uploading_look_up(line, params, folder, error);
    const char *branch = json_get_string(status, "base_branch");
    if (!status || !json_get_flag(status, "uploaded") || !branch ||
        !json_get_string(status, "base_commit"))
        return status != NULL;
    g_autofree char *root = known_folder_of(line, status, "", error);
    if (root && !known_has(line, root, branch))
        return fail(error, ERROR_FORBIDDEN,
                    "nothing was sent, because no workspace on the branch %s was made from here",
                    branch);
    g_auto(Upload) upload = {0};
    return root && take(&upload, line, root, branch, NULL, error) &&
           send_upload(&upload, line, json_get_string(status, "workspace_id"), error);
}

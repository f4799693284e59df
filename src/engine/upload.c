#include "engine/upload.h"

#include "engine/choices.h"
#include "engine/offer.h"
#include "policy/names.h"
#include "repo/history.h"
#include "repo/intake.h"
#include "repo/trees.h"
#include "repo/vetting.h"
#include "store/catalog.h"
#include "store/uploads.h"
#include "wire/scope.h"
#include "wire/tree.h"

#define TIPS "tips"
#define NAMES_SHOWN 8
#define LEFT_OUT_MAX 1000
#define EXCLUDES_MAX ((size_t)1 << 20)

Repo *upload_open_project(Engine *engine, const Caller *caller, const char *folder,
                          const char *format, char **ret_id, GError **error)
{
    if (!folder || !*folder || strlen(folder) >= PATH_MAX)
        fail(error, ERROR_INVALID, "\"folder\" must name the upload, in under %d bytes", PATH_MAX);
    else if (!g_strv_contains(STRV("sha1", "sha256"), format))
        fail(error, ERROR_INVALID, "\"format\" must be sha1 or sha256");
    else if ((*ret_id = store_uploaded_project(engine->store, caller->team_id, caller->person_id,
                                               folder, error)))
        return repo_open(engine->repos, *ret_id, format, NULL, engine->scratch, error);
    return NULL;
}

static bool fail_to_take(GError **cause, GError **error)
{
    if (!error_is(*cause, ERROR_TOO_LARGE))
        return fail_with(error, cause);
    return fail(error, ERROR_TOO_LARGE,
                "the folder is too large for this server: %s. List what does not belong in a "
                ".gitignore, use --repo URL, or ask the operator about the setting `upload`",
                (*cause)->message);
}

static char *tip_file(const Repo *repo, const char *workspace_id)
{
    return g_build_filename(repo->folder, TIPS, workspace_id, NULL);
}

static bool leave_tip(Engine *engine, const Repo *repo, const char *project_id,
                      const char *workspace_id, const char *commit, GError **error)
{
    g_autoptr(WorkspaceRow) row = store_workspace(engine->store, workspace_id, NULL);
    if (!row || !g_str_equal(row->project_id, project_id) || !commit)
        return fail(
            error, ERROR_FORBIDDEN,
            "only the person who uploaded a workspace's folder can sync it, from that folder");
    g_autofree char *file = tip_file(repo, row->id);
    return file_write(file, commit, -1, error);
}

json_t *upload_receive(Engine *engine, const Caller *caller, const char *folder, const char *format,
                       const char *for_sync, GError **error)
{
    g_autofree char *project_id = NULL;
    g_autoptr(Repo) repo = upload_open_project(engine, caller, folder, format, &project_id, error);
    auto_close int fd = repo ? offer_stream(caller, STREAM_DUPLEX, "a stream", error) : -1;
    if (fd < 0)
        return NULL;
    Courier courier = courier_of(fd, &caller->wait, caller->settings->server.upload_max);
    g_autoptr(GError) cause = NULL;
    g_autoptr(json_t) taken = intake_receive(&courier, repo, &cause);
    if (!taken) {
        origin_discard_unused(engine, repo, project_id);
        fail_to_take(&cause, error);
        return NULL;
    }
    if (for_sync &&
        !leave_tip(engine, repo, project_id, for_sync, json_get_string(taken, "head"), error))
        return NULL;
    return json_pack("{sO sI}", "left_out", json_object_get(taken, "left_out"), "received_bytes",
                     (json_int_t)courier.received);
}

static bool weigh(const Repo *repo, const Caller *caller, const char *id, const char *type,
                  GError **error)
{
    Git git = repo_git(repo, &caller->wait);
    g_autoptr(GError) cause = NULL;
    /* A commit counts only if it is in the mirror, with all its history. */
    if (g_str_equal(type, "commit") && !(git_is_id(id) && repo_has_commit(repo, id)))
        return fail(error, ERROR_NOT_FOUND,
                    "the server has no commit %.12s from this folder. Upload it again", id);
    return (vetting_check_type(&git, id, type, &cause) &&
            vetting_weigh(repo, id, caller->settings->server.upload_max, git.wait, &cause)) ||
           fail_to_take(&cause, error);
}

char *upload_take_tip(const Repo *repo, const Caller *caller, const WorkspaceRow *row,
                      GError **error)
{
    g_autofree char *file = tip_file(repo, row->id), *commit = NULL;
    if (!g_file_get_contents(file, &commit, NULL, NULL)) {
        fail(error, ERROR_CONFLICT,
             "%1$s was uploaded from %2$s, so its branch is there. Run `paddock sync %1$s` in that "
             "folder",
             row->name, row->upload);
        return NULL;
    }
    unlink(file);
    return weigh(repo, caller, commit, "commit", error) ? g_steal_pointer(&commit) : NULL;
}

static bool read_branch(const json_t *upload, const char *name, const Wait *wait, char **ret,
                        GError **error)
{
    *ret = json_to_bytes(json_object_get(upload, name));
    return !*ret || git_check_branch(*ret, wait, error);
}

static json_t *read_left_out(const json_t *given)
{
    json_t *left_out = json_array();
    for (size_t i = 0; i < MIN(json_array_size(given), LEFT_OUT_MAX); i++) {
        const char *path = json_get_string(json_array_get(given, i), "path");
        const char *reason = json_get_string(json_array_get(given, i), "reason");
        if (path && reason && strlen(path) + strlen(reason) < 2 * (size_t)PATH_MAX)
            json_array_append_new(left_out, json_pack("{ss ss}", "path", path, "reason", reason));
    }
    return left_out;
}

static char *bytes_or_empty(const json_t *upload, const char *name)
{
    char *bytes = json_to_bytes(json_object_get(upload, name));
    return bytes ? bytes : g_strdup("");
}

static bool read_capture(Capture *capture, const json_t *upload, const Wait *wait, GError **error)
{
    const char *head, *tree;
    if (!courier_read_id(upload, "head", false, &head, error) ||
        !courier_read_id(upload, "tree", true, &tree, error))
        return fail_prefix(error, "in \"upload\"");
    capture->head = g_strdup(head);
    capture->tree = g_strdup(tree);
    capture->continues = head && json_get_flag(upload, "continues");
    capture->subfolder = bytes_or_empty(upload, "subfolder");
    capture->excludes = bytes_or_empty(upload, "excludes");
    if (*capture->subfolder && !path_is_plain(capture->subfolder))
        return fail(error, ERROR_INVALID, "\"subfolder\" must be a path within the upload");
    if (strlen(capture->excludes) > EXCLUDES_MAX)
        return fail(error, ERROR_INVALID, "\"excludes\" can have %zu MiB", EXCLUDES_MAX >> 20);
    return read_branch(upload, "branch", wait, &capture->branch, error) &&
           read_branch(upload, "base_branch", wait, &capture->base_branch, error);
}

/* A check's record names what was included, so the tree must hold nothing else. */
static bool take_included(Origin *origin, const Caller *caller, const json_t *upload,
                          json_t *choices, GError **error)
{
    const char *tree;
    if (!courier_read_id(upload, "included", false, &tree, error))
        return false;
    if (!tree)
        return true;
    g_auto(GStrv) paths = json_to_bytes_list(json_object_get(upload, "include"));
    g_autoptr(GHashTable) named = string_set_new();
    bool is_sound = paths && g_strv_length(paths) <= CHOICES_MAX;
    for (char **path = paths; is_sound && *path; path++) {
        is_sound = name_fits_draft(*path);
        g_hash_table_add(named, g_strdup(*path));
    }
    Git git = repo_git(origin->repo, &caller->wait);
    g_autoptr(Listing) files = weigh(origin->repo, caller, tree, "tree", error)
                                   ? tree_list(&git, tree, NULL, error)
                                   : NULL;
    if (!files)
        return false;
    guint count = g_hash_table_size(files);
    paths_keep_covered(files, named);
    if (!is_sound || g_hash_table_size(files) != count)
        return fail(error, ERROR_INVALID,
                    "\"include\" must list the project's paths that \"included\" has, %d at most",
                    CHOICES_MAX);
    origin->included = g_strdup(tree);
    json_object_set_new(choices, CHOICE_INCLUDED, json_string(tree));
    json_object_set(choices, "include", json_object_get(upload, "include"));
    return true;
}

static bool check_options(const OriginOptions *options, GError **error)
{
    if (options->is_empty || options->folder ||
        json_array_size(json_object_get(options->params, "include")))
        return fail(error, ERROR_INVALID,
                    "\"upload\" cannot be combined with \"empty\", \"repo\" or \"include\"");
    return !json_get_flag(options->params, "push_on_exit") ||
           fail(error, ERROR_INVALID,
                "a server cannot push for a folder of yours, so --push-on-exit needs --repo URL");
}

static bool weigh_capture(const Repo *repo, const Caller *caller, const Capture *capture,
                          GError **error)
{
    Git git = repo_git(repo, &caller->wait);
    if (capture->head && !weigh(repo, caller, capture->head, "commit", error))
        return false;
    g_autofree char *committed = capture->head ? history_tree(&git, capture->head, NULL) : NULL;
    return g_strcmp0(committed, capture->tree) == 0 ||
           weigh(repo, caller, capture->tree, "tree", error);
}

static Repo *open_saved(Engine *engine, const json_t *saved, GError **error)
{
    return repo_open(engine->repos, json_get_string(saved, "upload_id"),
                     repo_format_of(json_get_string(saved, "upload_tree")), NULL, engine->scratch,
                     error);
}

bool upload_save(Engine *engine, const Caller *caller, const json_t *upload, json_t *saved,
                 GError **error)
{
    const char *tree;
    if (!courier_read_id(upload, "tree", true, &tree, error))
        return fail_prefix(error, "in \"upload\"");
    g_autofree char *folder = json_to_bytes(json_object_get(upload, "folder")), *id = NULL;
    g_autoptr(Repo) repo =
        upload_open_project(engine, caller, folder, repo_format_of(tree), &id, error);
    return repo && weigh(repo, caller, tree, "tree", error) &&
           repo_pin(repo, json_get_string(saved, "project_id"), tree, &caller->wait, error) &&
           !json_object_update_new(
               saved, json_pack("{ss ss ss}", "upload_id", id, "upload_tree", tree, "remote", ""));
}

void upload_release(Engine *engine, const json_t *saved)
{
    g_autoptr(Repo) repo =
        json_get_string(saved, "upload_id") ? open_saved(engine, saved, NULL) : NULL;
    if (!repo)
        return;
    repo_unpin(repo, json_get_string(saved, "project_id"), json_get_string(saved, "upload_tree"));
    origin_discard_unused(engine, repo, json_get_string(saved, "upload_id"));
}

/* Its files are in the project of whoever uploaded them, and so are its approvals. */
static Capture *claim_saved(Origin *origin, const Caller *caller, const char *name, GError **error)
{
    WorkspaceRow *row = origin->row;
    g_autoptr(json_t) saved = catalog_find(origin->engine->store, caller->team_id, name, error);
    if (saved && !json_get_string(saved, "upload_id"))
        fail(error, ERROR_INVALID, "\"upload\" names a project that was not uploaded");
    else if (saved)
        origin->repo = open_saved(origin->engine, saved, error);
    if (!origin->repo)
        return NULL;
    row->project_id = g_strdup(json_get_string(saved, "upload_id"));
    row->upload = g_strdup(json_get_string(saved, "name"));
    row->folder = g_strdup("");
    row->subfolder = g_strdup("");
    row->excludes = g_strdup("");
    origin->left_out = json_array();
    Capture *capture = g_new0(Capture, 1);
    capture->tree = g_strdup(json_get_string(saved, "upload_tree"));
    return capture;
}

Capture *upload_claim(Origin *origin, const Caller *caller, const OriginOptions *options,
                      json_t *choices, GError **error)
{
    const json_t *upload = json_object_get(options->params, "upload");
    WorkspaceRow *row = origin->row;
    if (!check_options(options, error))
        return NULL;
    if (json_get_string(upload, "project"))
        return claim_saved(origin, caller, json_get_string(upload, "project"), error);
    g_autoptr(Capture) capture = g_new0(Capture, 1);
    if (!read_capture(capture, upload, &caller->wait, error))
        return NULL;
    row->upload = json_to_bytes(json_object_get(upload, "folder"));
    row->folder = g_strdup("");
    row->subfolder = g_strdup(capture->subfolder);
    row->excludes = g_strdup(capture->excludes);
    origin->left_out = read_left_out(json_object_get(upload, "left_out"));
    origin->repo = upload_open_project(origin->engine, caller, row->upload,
                                       repo_format_of(capture->tree), &row->project_id, error);
    return origin->repo && weigh_capture(origin->repo, caller, capture, error) &&
                   take_included(origin, caller, upload, choices, error)
               ? g_steal_pointer(&capture)
               : NULL;
}

char *upload_find_workspace(Engine *engine, const Caller *caller, const char *folder,
                            GError **error)
{
    g_autoptr(GPtrArray) rows = store_workspaces(engine->store, caller->team_id, error);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    const char *id = NULL;
    for (guint i = 0; rows && i < rows->len; i++) {
        const WorkspaceRow *row = rows->pdata[i];
        if (g_strcmp0(row->upload, folder) == 0 && g_str_equal(row->person_id, caller->person_id)) {
            g_ptr_array_add(names, row->name);
            id = row->id;
        }
    }
    if (!rows || names->len == 1)
        return g_strdup(id);
    g_autofree char *list = string_list_summary(names, NAMES_SHOWN);
    if (names->len)
        fail(error, ERROR_INVALID, "this folder has %u workspaces: %s. Name one", names->len, list);
    else
        fail(error, ERROR_NOT_FOUND,
             "this folder has no workspace. Name one from `paddock ls`, or make one with `paddock "
             "new`");
    return NULL;
}

#include "engine/origin.h"

#include <string.h>

#include "base/ids.h"
#include "base/variables.h"
#include "engine/access.h"
#include "engine/approval.h"
#include "engine/choices.h"
#include "engine/escort.h"
#include "engine/placement.h"
#include "engine/reserved.h"
#include "engine/upload.h"
#include "policy/model_keys.h"
#include "repo/clone.h"
#include "repo/history.h"
#include "repo/supply.h"
#include "store/audit.h"
#include "store/projects.h"

/* No host's name has a space in it. */
#define TEAM_KEY_PREFIX "team "

void origin_options_clear(OriginOptions *options)
{
    g_free(options->name);
    g_free(options->folder);
    g_free(options->base);
    g_free(options->provider);
    g_strfreev(options->variables);
}

Repo *origin_open_repo(Engine *engine, const WorkspaceRow *row, GError **error)
{
    if (!origin_is_fetched(row)) {
        fail(error, ERROR_CONFLICT, "%s has no files, since its remote has not been fetched",
             row->name);
        return NULL;
    }
    return repo_open(engine->repos, row->project_id, repo_format_of(row->head), NULL,
                     engine->scratch, error);
}

void origin_discard_unused(Engine *engine, Repo *repo, const char *project_id)
{
    g_autoptr(Scratch) trash = NULL;
    if (repo_claim(repo) && !store_project_is_used(engine->store, project_id))
        scratch_take(&trash, engine->scratch, repo->folder);
}

void origin_free(Origin *origin)
{
    if (!origin)
        return;
    if (origin->repo && !origin->was_used)
        origin_discard_unused(origin->engine, origin->repo, origin->row->project_id);
    repo_free(origin->repo);
    image_free(origin->image);
    workspace_row_free(origin->row);
    json_decref(origin->left_out);
    g_free(origin->included);
    g_free(origin);
}

bool origin_pin(const Origin *origin, const Wait *wait, GError **error)
{
    const WorkspaceRow *row = origin->row;
    /* A commit keeps its own tree. */
    const char *base = origin->is_committed ? row->head : row->base_tree;
    return repo_pin_all(origin->repo, row->id, STRV(row->head, base, origin->included), wait,
                        error);
}

/* Git's own test. A checkout's .git passes it too, and then serves as a remote. */
static bool is_bare_repository(const char *path)
{
    for (const char *const *name = STRV("HEAD", "objects/", "refs/", "config"); *name; name++) {
        g_autofree char *part = g_build_filename(path, *name, NULL);
        if (access(part, F_OK) < 0)
            return false;
    }
    return true;
}

/* A mirror holds whatever any of its users could fetch, submodules too. A team's people share their
 * workspaces, and so can share that, but the operator's credentials fill only the operator's. */
static bool read_teams_url(const char *text, Url **ret, GError **error)
{
    *ret = text && url_check_web(text, error) ? url_parse(text, NULL, error) : NULL;
    g_autofree char *key = *ret ? g_strconcat(TEAM_KEY_PREFIX, (*ret)->key, NULL) : NULL;
    if (key)
        string_replace(&(*ret)->key, key);
    return !text || *ret;
}

bool origin_url(const Caller *caller, const OriginOptions *options, Url **ret, GError **error)
{
    if (caller->role != ROLE_OPERATOR)
        return read_teams_url(options->folder, ret, error);
    const char *folder = caller->folder ? caller->folder : "/";
    g_autofree char *path =
        options->folder ? g_canonicalize_filename(options->folder, folder) : NULL;
    bool exists = path && access(path, F_OK) == 0;
    bool is_remote = exists ? is_bare_repository(path) : path && url_is_meant(options->folder);
    *ret = is_remote ? url_parse(exists ? path : options->folder, folder, error) : NULL;
    return !is_remote || *ret;
}

const char *origin_token(const Caller *caller, const char *given, const Url *url)
{
    given = given ? given : url->token;
    return given ? given : variable_get(caller_variables(caller), TOKEN_VARIABLE);
}

Git origin_user_git(const Caller *caller, const WorkspaceRow *row)
{
    return (Git){.variables = caller_variables(caller),
                 .work_tree = *row->folder ? row->folder : NULL,
                 .wait = &caller->wait};
}

bool origin_check_variables(char **variables, GError **error)
{
    for (char **variable = variables; variable && *variable; variable++) {
        if (**variable == '=' || !strchr(*variable, '='))
            return fail(error, ERROR_INVALID, "--env takes NAME=VALUE");
        g_autofree char *name = g_strndup(*variable, strcspn(*variable, "="));
        if (variable_is_model_key(name))
            return fail(error, ERROR_INVALID,
                        "a model key is never put in a sandbox. Leave out --env %s: inside, "
                        "a token stands for yours",
                        name);
    }
    return true;
}

static bool check_options(const OriginOptions *options, bool is_remote, const Wait *wait,
                          GError **error)
{
    const char *branch = json_get_string(options->params, "branch");
    const json_t *depth = json_object_get(options->params, "depth");
    if (options->is_empty && (options->folder || options->base))
        return fail(error, ERROR_INVALID, "--empty cannot be combined with --repo or --base");
    if (options->is_empty && json_get_flag(options->params, "push_on_exit"))
        return fail(error, ERROR_INVALID, "with --empty there is no remote for --push-on-exit");
    if (json_is_integer(depth) && !is_remote)
        return fail(error, ERROR_INVALID, "--depth is for a remote, as in --repo URL");
    if (json_is_integer(depth) && json_integer_value(depth) < 1)
        return fail(error, ERROR_INVALID, "--depth takes a number of commits, from 1 up");
    if (branch && !git_check_branch(branch, wait, error))
        return false;
    return origin_check_variables(options->variables, error);
}

static WorkspaceRow *row_new(const Caller *caller, const OriginOptions *options)
{
    g_autoptr(json_t) variables = json_bytes_list((const char *const *)options->variables);
    WorkspaceRow *row = g_new0(WorkspaceRow, 1);
    row->id = options->deferred_id ? g_strdup(options->deferred_id) : id_new();
    row->team_id = g_strdup(caller->team_id);
    row->person_id = g_strdup(caller->person_id);
    row->created_at = timestamp_now();
    row->state = g_strdup(STATE_STARTING);
    row->provider = placement_name(caller, options->provider);
    row->variables = json_to_line(variables);
    row->push_branch = g_strdup(json_get_string(options->params, "branch"));
    return row;
}

static Capture *capture_for(Engine *engine, const Caller *caller, const OriginOptions *options,
                            GError **error)
{
    bool is_absolute = options->folder && g_path_is_absolute(options->folder);
    if (!caller->is_local && !options->folder) {
        fail(error, ERROR_INVALID, "\"repo\" must be given, or \"empty\"");
        return NULL;
    }
    if (!reserved_check(caller, "start from a folder of its machine", error))
        return NULL;
    if (!caller->folder && !is_absolute) {
        fail(error, ERROR_NOT_FOUND,
             "the current folder no longer exists. Go to a project's folder");
        return NULL;
    }
    g_autofree char *folder = is_absolute ? g_strdup(options->folder)
                                          : g_build_filename(caller->folder, options->folder, NULL);
    CaptureRequest request = {
        .folder = folder,
        .base = options->base,
        .branch = json_get_string(options->params, "branch"),
        .variables = caller_variables(caller),
        .state = engine->state,
        .scratch = engine->scratch,
        .wait = &caller->wait,
    };
    return capture_folder(&request, error);
}

/* `row->head` is set. The branch that was named is the one checked out inside, and else `usual`. */
static bool start_at(WorkspaceRow *row, const char *tree, const char *usual)
{
    usual = usual || row->head_in_mirror ? usual : "main";
    const char *branch = row->push_branch ? row->push_branch : usual;
    row->branch = branch ? g_strconcat(BRANCH_PREFIX, branch, NULL) : NULL;
    row->checkout = g_strdup(row->head);
    row->base_tree = g_strdup(tree);
    row->draft_tree = g_strdup(tree);
    row->applied_tree = g_strdup(tree);
    return row->head && tree;
}

static bool stand_on(Origin *origin, const Capture *capture, const Wait *wait, GError **error)
{
    WorkspaceRow *row = origin->row;
    const char *tree = capture ? capture->tree : repo_empty_tree(origin->repo);
    row->head_in_mirror = capture && capture->head;
    row->head = row->head_in_mirror ? g_strdup(capture->head)
                                    : repo_first_commit(origin->repo, tree, wait, error);
    row->base_branch = g_strdup(capture ? capture->base_branch : NULL);
    row->pushed_commit = g_strdup(capture && capture->continues ? capture->head : NULL);
    return start_at(row, tree,
                    capture && capture->branch ? git_branch_name(capture->branch) : NULL);
}

static bool start_from_upload(Origin *origin, const Caller *caller, const OriginOptions *options,
                              json_t *choices, GError **error)
{
    g_autoptr(Capture) capture = upload_claim(origin, caller, options, choices, error);
    return capture && stand_on(origin, capture, &caller->wait, error);
}

static bool take_in(Origin *origin, const Capture *capture, const char *own_drafts,
                    const Wait *wait, GError **error)
{
    Engine *engine = origin->engine;
    WorkspaceRow *row = origin->row;
    row->project_id = store_project(engine->store, row->team_id, row->folder, error);
    if (!row->project_id)
        return false;
    Repo *repo = origin->repo =
        repo_open(engine->repos, row->project_id, capture ? capture->format : "sha1", own_drafts,
                  engine->scratch, error);
    if (!repo || (capture && !(repo_import(repo, capture, wait, error) &&
                               supply_capture(repo, capture, error))))
        return false;
    origin->is_committed = capture && capture->head && !capture->pack;
    return stand_on(origin, capture, wait, error);
}

static bool start_from_folder(Origin *origin, const Caller *caller, const OriginOptions *options,
                              const char *own_drafts, GError **error)
{
    WorkspaceRow *row = origin->row;
    g_autoptr(Capture) capture =
        options->is_empty ? NULL : capture_for(origin->engine, caller, options, error);
    if (!capture && !options->is_empty)
        return false;
    origin->left_out = capture ? json_incref(capture->left_out) : json_array();
    row->folder = g_strdup(capture ? capture->root : "");
    row->subfolder = g_strdup(capture ? capture->subfolder : "");
    row->excludes = g_strdup(capture ? capture->excludes : "");
    return (!capture && own_drafts) || take_in(origin, capture, own_drafts, &caller->wait, error);
}

static bool take_clone(Origin *origin, const Remote *remote, const Clone *clone, GError **error)
{
    WorkspaceRow *row = origin->row;
    Git git = repo_git(origin->repo, remote->access.wait);
    Supplier supplier = {remote, {.wait = git.wait}, NULL, origin->left_out};
    if (clone->head && !supply_commit(origin->repo, &supplier, clone->head, error))
        return false;
    origin->is_committed = true;
    row->head_in_mirror = clone->head != NULL;
    row->head =
        clone->head ? g_strdup(clone->head) : repo_empty_commit(origin->repo, git.wait, error);
    g_autofree char *tree = row->head ? history_tree(&git, row->head, error) : NULL;
    row->remote = g_strdup(remote->url->text);
    row->base_branch = g_strdup(clone->base_branch);
    row->pushed_commit = g_strdup(clone->continues ? row->head : NULL);
    row->pushed_tree = g_strdup(clone->continues ? tree : NULL);
    if (g_strcmp0(row->push_branch, row->base_branch) != 0)
        row->pool_key = g_strdup(row->push_branch);
    return start_at(row, tree, row->base_branch);
}

/* What can be said of the row without asking its remote. */
static bool leave_unfetched(Origin *origin, const Url *url, const char *base, GError **error)
{
    WorkspaceRow *row = origin->row;
    char **blank[] = {&row->folder, &row->subfolder, &row->excludes, &row->head};
    for (size_t i = 0; i < G_N_ELEMENTS(blank); i++)
        *blank[i] = g_strdup("");
    origin->left_out = json_array();
    row->remote = g_strdup(url->text);
    row->base_branch = g_strdup(base);
    row->pool_key = g_strdup(g_strcmp0(row->push_branch, base) != 0 ? row->push_branch : NULL);
    row->project_id = store_remote_project(origin->engine->store, row->team_id, url->key, error);
    return row->project_id && start_at(row, "", base ? base : "");
}

/* Takes `url`. The remote is asked first, which shows that this caller may read it, and leaves
 * nothing behind if it is wrong. */
static bool start_from_remote(Origin *origin, const Caller *caller, const OriginOptions *options,
                              Url *url, const char *own_drafts, GError **error)
{
    Engine *engine = origin->engine;
    WorkspaceRow *row = origin->row;
    const char *token = origin_token(caller, json_get_string(options->params, "git_token"), url);
    g_autoptr(Escort) escort = escort_new(engine, caller, false, error);
    if (!escort) {
        url_free(url);
        return false;
    }
    g_autoptr(Remote) remote = escort_to(escort, url, NULL, token, error);
    if (remote && options->defers_fetch)
        return leave_unfetched(origin, url, options->base, error);
    g_autoptr(Clone) clone =
        remote ? clone_plan(remote, options->base, row->push_branch, error) : NULL;
    row->project_id =
        clone ? store_remote_project(engine->store, row->team_id, url->key, error) : NULL;
    if (!row->project_id)
        return false;
    origin->left_out = json_array();
    row->folder = g_strdup("");
    row->subfolder = g_strdup("");
    row->excludes = g_strdup("");
    origin->repo = repo_open(engine->repos, row->project_id, clone->format, own_drafts,
                             engine->scratch, error);
    int depth = (int)MIN(json_get_integer(options->params, "depth"), G_MAXINT);
    return origin->repo && clone_fetch(clone, remote, origin->repo, depth, error) &&
           take_clone(origin, remote, clone, error);
}

static bool choose_image(Origin *origin, const Caller *caller, const OriginOptions *options,
                         json_t *choices, GError **error)
{
    const char *name = json_get_string(options->params, "image");
    if (options->builder)
        return true;
    if (provider_is_remote(origin->row->provider))
        return placement_settle(caller, origin->row->provider, name, choices, error);
    const char *usual = image_usual_name(origin->engine, caller);
    name = name ? name : usual;
    if (g_str_equal(name, HOST_IMAGE))
        return g_str_equal(usual, HOST_IMAGE) ||
               reserved_check(caller, "use its machine's own tools, now that it has an image",
                              error);
    origin->image = image_open_named(origin->engine, caller, name, error);
    origin->row->image_id = origin->image ? g_strdup(origin->image->id) : NULL;
    json_object_set_new(choices, "image", json_text(name));
    json_object_set_new(choices, "image_mirrors",
                        image_mirrors(origin->image ? origin->image->description : NULL));
    return origin->image != NULL;
}

/* What the row does not say, or will not once a sync has moved it. */
static void note_start(json_t *choices, const OriginOptions *options, const WorkspaceRow *row)
{
    json_object_set_new(choices, CHOICE_BASE, json_bytes(options->base ? options->base : "HEAD"));
    if (!row->remote && row->pushed_commit)
        json_object_set_new(choices, CHOICE_OWN_TIP, json_string(row->pushed_commit));
}

/* Not what the operator allows a command of their own, which must wait for no sync. */
static void record_hosts(Engine *engine, const Caller *caller, const OriginOptions *options,
                         const WorkspaceRow *row, const json_t *choices, bool is_throwaway)
{
    json_t *hosts = json_object_get(choices, "allow");
    if (json_array_size(hosts) && !options->builder && !options->deferred_id &&
        !(is_throwaway && caller->is_local))
        audit_add(
            engine->store, caller->team_id, caller->person_id, "network.allowed",
            json_pack("{ss? sO}", "workspace_id", is_throwaway ? NULL : row->id, "hosts", hosts));
}

/* Returns the choices. */
static json_t *read_options(const Engine *engine, const Caller *caller,
                            const OriginOptions *options, Url **ret_url, GError **error)
{
    g_autofree char *provider = placement_name(caller, options->provider);
    return origin_url(caller, options, ret_url, error) &&
                   check_options(options, *ret_url != NULL, &caller->wait, error) &&
                   placement_check(caller, provider, error)
               ? choices_new(engine, caller, options->params, error)
               : NULL;
}

bool origin_foresee(const Engine *engine, const Caller *caller, const OriginOptions *options,
                    GError **error)
{
    g_autoptr(Url) url = NULL;
    g_autoptr(json_t) choices = read_options(engine, caller, options, &url, error);
    return choices &&
           (url || !options->folder || g_file_test(options->folder, G_FILE_TEST_IS_DIR) ||
            fail(error, ERROR_NOT_FOUND, "there is no folder %s", options->folder));
}

Origin *origin_prepare(Engine *engine, const Caller *caller, const OriginOptions *options,
                       const char *own_drafts, GError **error)
{
    g_autoptr(Origin) origin = g_new0(Origin, 1);
    origin->engine = engine;
    WorkspaceRow *row = origin->row = row_new(caller, options);
    g_autoptr(Url) url = NULL;
    g_autoptr(json_t) choices = read_options(engine, caller, options, &url, error);
    if (!choices || !choose_image(origin, caller, options, choices, error))
        return NULL;
    bool has_start =
        json_is_object(json_object_get(options->params, "upload"))
            ? start_from_upload(origin, caller, options, choices, error)
        : url ? start_from_remote(origin, caller, options, g_steal_pointer(&url), own_drafts, error)
              : start_from_folder(origin, caller, options, own_drafts, error);
    if (!has_start || !choices_fit_project(choices, caller, row, origin->repo, error) ||
        (origin->repo && !approval_take_callers(engine, choices, origin->repo, row, caller, error)))
        return NULL;
    note_start(choices, options, row);
    record_hosts(engine, caller, options, row, choices, own_drafts != NULL);
    if (caller->role != ROLE_OPERATOR)
        json_object_set_new(choices, CHOICE_BY_TEAM, json_true());
    row->choices = json_to_line(choices);
    return g_steal_pointer(&origin);
}

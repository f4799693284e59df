#include "engine/origin.h"

#include <string.h>

#include "base/ids.h"
#include "engine/choices.h"
#include "provider/provider.h"
#include "store/projects.h"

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
    g_free(origin);
}

static bool check_options(const OriginOptions *options, GError **error)
{
    if (options->is_empty && (options->folder || options->base))
        return fail(error, ERROR_INVALID, "--empty cannot be combined with --repo or --base");
    if (options->folder && !g_file_test(options->folder, G_FILE_TEST_EXISTS) &&
        (strstr(options->folder, "://") || g_str_has_prefix(options->folder, "git@")))
        return fail(error, ERROR_INVALID,
                    "--repo takes a folder on this machine. Clone the remote first");
    for (char **variable = options->variables; variable && *variable; variable++) {
        if (**variable == '=' || !strchr(*variable, '='))
            return fail(error, ERROR_INVALID, "--env takes NAME=VALUE");
        if (g_str_has_prefix(*variable, "ANTHROPIC_API_KEY=") ||
            g_str_has_prefix(*variable, "OPENAI_API_KEY="))
            return fail(error, ERROR_INVALID,
                        "a model key is never put in a sandbox. Leave out that --env: inside, "
                        "%.*s is already a token that stands for yours",
                        (int)strcspn(*variable, "="), *variable);
    }
    return true;
}

static WorkspaceRow *row_new(const Caller *caller, const OriginOptions *options)
{
    g_autoptr(json_t) variables = json_bytes_list((const char *const *)options->variables);
    WorkspaceRow *row = g_new0(WorkspaceRow, 1);
    row->id = id_new();
    row->team_id = g_strdup(caller->team_id);
    row->person_id = g_strdup(caller->person_id);
    row->created_at = timestamp_now();
    row->state = g_strdup(STATE_STARTING);
    row->provider = g_strdup(options->provider ? options->provider : caller->settings->provider);
    row->variables = json_to_line(variables);
    return row;
}

static Capture *capture_for(Engine *engine, const Caller *caller, const OriginOptions *options,
                            GError **error)
{
    bool is_absolute = options->folder && g_path_is_absolute(options->folder);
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
        .variables = caller_variables(caller),
        .state = engine->state,
        .scratch = engine->scratch,
        .wait = &caller->wait,
    };
    return capture_folder(&request, error);
}

static bool take_in(Origin *origin, const Capture *capture, const char *own_drafts,
                    const Wait *wait, GError **error)
{
    Engine *engine = origin->engine;
    WorkspaceRow *row = origin->row;
    row->project_id = store_project(engine->store, row->team_id, row->folder, error);
    if (!row->project_id)
        return false;
    origin->repo = repo_open(engine->repos, row->project_id, capture ? capture->format : "sha1",
                             own_drafts, engine->scratch, error);
    if (!origin->repo || (capture && !repo_import(origin->repo, capture, wait, error)))
        return false;

    row->base_tree = g_strdup(capture ? capture->tree : repo_empty_tree(origin->repo));
    row->draft_tree = g_strdup(row->base_tree);
    row->applied_tree = g_strdup(row->base_tree);
    row->head_in_mirror = capture && capture->head;
    row->branch = g_strdup(capture ? capture->branch : NULL);
    if (!row->head_in_mirror && !row->branch)
        row->branch = g_strdup("refs/heads/main");
    row->head = row->head_in_mirror ? g_strdup(capture->head)
                                    : repo_first_commit(origin->repo, row->base_tree, wait, error);
    row->checkout = g_strdup(row->head);
    return row->head != NULL;
}

static bool choose_image(Origin *origin, const Caller *caller, const OriginOptions *options,
                         json_t *choices, GError **error)
{
    const char *name = json_get_string(options->params, "image");
    name = name ? name : caller->settings->image;
    if (options->builder || g_str_equal(name, HOST_IMAGE))
        return true;
    origin->image = image_open(origin->engine, caller->team_id, name, NULL, error);
    origin->row->image_id = origin->image ? g_strdup(origin->image->id) : NULL;
    json_object_set_new(choices, "image", json_text(name));
    json_object_set_new(choices, "image_mirrors",
                        image_mirrors(origin->image ? origin->image->description : NULL));
    return origin->image != NULL;
}

Origin *origin_prepare(Engine *engine, const Caller *caller, const OriginOptions *options,
                       const char *own_drafts, GError **error)
{
    g_autoptr(Origin) origin = g_new0(Origin, 1);
    origin->engine = engine;
    WorkspaceRow *row = origin->row = row_new(caller, options);
    if (!check_options(options, error) || !provider_find(row->provider, error))
        return NULL;
    g_autoptr(json_t) choices = choices_new(engine, caller, options->params, error);
    if (!choices || !choose_image(origin, caller, options, choices, error))
        return NULL;
    g_autoptr(Capture) capture =
        options->is_empty ? NULL : capture_for(engine, caller, options, error);
    if (!capture && !options->is_empty)
        return NULL;

    origin->left_out = capture ? json_incref(capture->left_out) : json_array();
    row->folder = g_strdup(capture ? capture->root : "");
    row->subfolder = g_strdup(capture ? capture->subfolder : "");
    row->excludes = g_strdup(capture ? capture->excludes : "");
    if ((capture || !own_drafts) && !take_in(origin, capture, own_drafts, &caller->wait, error))
        return NULL;
    if (!choices_fit_project(choices, caller, row, origin->repo, error))
        return NULL;
    row->choices = json_to_line(choices);
    return g_steal_pointer(&origin);
}

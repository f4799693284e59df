#include "engine/prepare.h"

#include "engine/access.h"
#include "engine/choices.h"
#include "engine/remote_files.h"
#include "engine/residue.h"
#include "engine/setup.h"
#include "engine/spending.h"
#include "engine/toolset.h"
#include "environment/environment.h"
#include "harness/exchange.h"
#include "repo/trees.h"

#define RECIPE_LENGTH 12

typedef struct {
    char *key;
    char *usual_key;   /* What it would be if the workspace had no network of its own choosing. */
    const char *owner; /* NULL if the draft has changed none of the inputs. */
    Listing *inputs;   /* NULL for the whole tree. */
} Plan;

static void plan_clear(Plan *plan)
{
    g_free(plan->key);
    g_free(plan->usual_key);
    g_clear_pointer(&plan->inputs, g_hash_table_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Plan, plan_clear)

static char *recipe_of(const json_t *environment)
{
    g_autoptr(json_t) recipe =
        json_pick(environment, STRV("folder", "setup", "inputs", "hosts", "variables"));
    char *digest = json_digest(recipe);
    digest[RECIPE_LENGTH] = '\0';
    return digest;
}

bool prepare_made(const Layer *layer, const json_t *environment)
{
    g_autofree char *recipe = recipe_of(environment);
    return g_str_has_prefix(layer->name, recipe);
}

static gboolean is_no_input(void *path, void *blob, void *environment)
{
    return ((Blob *)blob)->mode == MODE_SUBMODULE || !environment_takes_input(environment, path);
}

/* Returns what identifies the files that the setup will see. */
static json_t *plan_inputs(Plan *plan, const Preparation *request, GError **error)
{
    const WorkspaceRow *row = request->row;
    Git git = repo_git(request->repo, &request->caller->wait);
    bool is_changed = !g_str_equal(row->draft_tree, row->base_tree);
    if (!json_array_size(json_object_get(request->environment, "inputs"))) {
        plan->owner = is_changed ? row->id : NULL;
        return json_pack("[ss]", row->head, row->draft_tree);
    }
    plan->inputs = tree_list(&git, row->draft_tree, NULL, error);
    g_autoptr(GPtrArray) changes =
        plan->inputs && is_changed
            ? tree_compare(&git, row->base_tree, row->draft_tree, false, error)
            : NULL;
    if (!plan->inputs || (is_changed && !changes))
        return NULL;
    for (guint i = 0; changes && i < changes->len; i++)
        if (environment_takes_input(request->environment, ((Change *)changes->pdata[i])->path))
            plan->owner = row->id;
    g_hash_table_foreach_remove(plan->inputs, is_no_input, (void *)request->environment);
    g_autoptr(GPtrArray) paths = string_set_sorted(plan->inputs);
    json_t *files = json_array();
    for (guint i = 0; i < paths->len; i++) {
        const Blob *blob = g_hash_table_lookup(plan->inputs, paths->pdata[i]);
        json_array_append_new(
            files, json_pack("[ois]", json_bytes(paths->pdata[i]), (int)blob->mode, blob->id));
    }
    return files;
}

/* An installer passes over an optional package that it cannot reach, and succeeds. */
static void add_own_network(json_t *facts, const json_t *choices)
{
    json_t *allowed = json_object_get(choices, "allow"),
           *services = json_object_get(choices, "service");
    bool is_cut_off = json_get_flag(choices, "no_network"),
         is_denied = json_get_flag(json_object_get(choices, "policy"), "deny_network");
    if (json_array_size(allowed) || json_array_size(services) || is_cut_off || is_denied)
        json_array_append_new(facts,
                              json_pack("[O? O? b b]", allowed, services, is_cut_off, is_denied));
}

static char *key_of(const json_t *environment, const json_t *facts)
{
    g_autofree char *recipe = recipe_of(environment), *digest = json_digest(facts);
    return g_strconcat(recipe, "-", digest, NULL);
}

static bool make_plan(Plan *plan, const Preparation *request, GError **error)
{
    const WorkspaceRow *row = request->row;
    json_t *files = plan_inputs(plan, request, error);
    if (!files)
        return false;
    g_autoptr(json_t) choices = choices_of(row);
    /* What a setup has done to an image is held in one form as a layer, and in another as a copy.
     */
    json_t *image =
        provider_is_remote(row->provider) ? json_text(json_get_string(choices, "image"))
        : row->image_id
            ? json_pack("[ss]", row->image_id, request->caller->settings->files)
            : toolset_describe(request->caller, json_object_get(request->environment, "setup"));
    g_autoptr(json_t) facts =
        json_pack("[o o s s O? s?]", files, image, row->provider, row->variables,
                  json_object_get(choices, "dir"), plan->owner);
    /* The operator's may hold what only their registry tokens could fetch. */
    if (!access_may_be_personal(request->engine, request->caller, row))
        json_array_append_new(facts, json_string("team"));
    plan->usual_key = key_of(request->environment, facts);
    add_own_network(facts, choices);
    plan->key = key_of(request->environment, facts);
    return true;
}

static bool run_setup(const Preparation *request, const Plan *plan, const char *folder,
                      json_t *steps, GError **error)
{
    const json_t *environment = request->environment;
    Git git = repo_git(request->repo, &request->caller->wait);
    g_autofree char *only = plan->inputs ? tree_edit(&git, NULL, plan->inputs, error) : NULL;
    BoxSpec spec = {request->row,
                    request->repo,
                    folder,
                    .purpose = PURPOSE_BUILD,
                    .environment = environment,
                    .only_files = only};
    g_autoptr(Box) box =
        only || !plan->inputs ? box_start(request->engine, request->caller, &spec, error) : NULL;
    return box &&
           setup_run(box, json_object_get(environment, "setup"),
                     json_get_string(environment, "folder"), request->caller, steps, error) &&
           box_save(box, folder, &request->caller->wait, error);
}

static Layer *build(const Preparation *request, const Plan *plan, json_t *steps, GError **error)
{
    const Provider *provider = provider_find(request->row->provider, error);
    g_autoptr(Hold) fee =
        provider ? spending_hold_build(request->engine, request->caller, request->row, error)
                 : NULL;
    g_autoptr(Scratch) scratch = fee ? scratch_new(request->engine->scratch, error) : NULL;
    if (!scratch)
        return NULL;
    Git git = repo_git(request->repo, &request->caller->wait);
    g_autofree char *folder = g_build_filename(scratch->path, "sandbox", NULL);
    g_autofree char *files = g_build_filename(scratch->path, "layer", NULL);
    g_autoptr(Listing) given = plan->inputs
                                   ? g_hash_table_ref(plan->inputs)
                                   : tree_list(&git, request->row->draft_tree, NULL, error);
    if (!given || !run_setup(request, plan, folder, steps, error) ||
        !provider->take_layer(folder, files, error) ||
        !residue_settle(files, given, plan->inputs != NULL, error))
        return NULL;
    Layer *layer = layer_add(request->repo, plan->key, plan->owner, files, error);
    if (layer)
        hold_charge_build(fee);
    layers_sweep(request->engine, request->repo, true);
    return layer;
}

/* One that is under way. Whoever wants the same key waits for it, and shares its outcome. */
typedef struct {
    int done; /* A flag. The rest is final once it is raised. */
    json_t *steps;
    Layer *layer;
    GError *error;
} Build;

static void build_clear(void *data)
{
    Build *build = data;
    close(build->done);
    json_decref(build->steps);
    layer_unref(build->layer);
    g_clear_error(&build->error);
}

static void build_unref(Build *build)
{
    g_atomic_rc_box_release_full(build, build_clear);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Build, build_unref)

/* Returns the build that is under way for `name`, which is new if `*ret_is_ours`. */
static Build *join(Engine *engine, const char *name, bool *ret_is_ours)
{
    LOCKED(&engine->lock);
    Build *found = g_hash_table_lookup(engine->builds, name);
    *ret_is_ours = !found;
    if (found)
        return g_atomic_rc_box_acquire(found);
    Build *fresh = g_atomic_rc_box_new(Build);
    *fresh = (Build){flag_new(), json_array()};
    g_hash_table_insert(engine->builds, g_strdup(name), fresh);
    return fresh;
}

/* With the usual one, a workspace that has no network still has its dependencies. */
static Layer *find_built(const Repo *repo, const Plan *plan)
{
    Layer *layer = layer_find(repo, plan->key);
    return layer ? layer : layer_find(repo, plan->usual_key);
}

static void lead(Build *own, const char *name, const Preparation *request, const Plan *plan)
{
    own->layer = request->is_cold ? NULL : find_built(request->repo, plan);
    if (!own->layer)
        own->layer = build(request, plan, own->steps, &own->error);
    LOCKED(&request->engine->lock);
    g_hash_table_remove(request->engine->builds, name);
    flag_raise(own->done);
}

bool prepare_layer(const Preparation *request, Layer **ret, GError **error)
{
    g_auto(Plan) plan = {0};
    *ret = NULL;
    if (!json_array_size(json_object_get(request->environment, "setup")))
        return true;
    if (!make_plan(&plan, request, error))
        return false;
    g_autofree char *name = g_strconcat(request->row->project_id, plan.key,
                                        request->is_cold ? request->row->id : "", NULL);
    for (;;) {
        bool is_ours;
        g_autoptr(Build) shared = join(request->engine, name, &is_ours);
        if (is_ours)
            lead(shared, name, request, &plan);
        else if (!io_wait(shared->done, POLLIN, &request->caller->wait))
            return fail(error, ERROR_CANCELLED, "interrupted");
        /* That another caller gave up says nothing of the setup. */
        if (!is_ours && error_is(shared->error, ERROR_CANCELLED))
            continue;
        g_autoptr(json_t) steps = json_deep_copy(shared->steps);
        json_array_extend(request->steps, steps);
        if (shared->error)
            g_propagate_error(error, g_error_copy(shared->error));
        *ret = layer_ref(shared->layer);
        return *ret != NULL;
    }
}

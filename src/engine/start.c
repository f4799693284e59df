#include "engine/start.h"

#include "engine/approval.h"
#include "engine/prepare.h"
#include "engine/provision.h"
#include "engine/services.h"
#include "engine/setup.h"
#include "engine/states.h"
#include "wire/scope.h"

typedef struct {
    Workspace *workspace;
    const Caller *caller;
    WorkspaceRow *row;
    Repo *repo;
    json_t *environment;
    Layer *layer;
    bool is_first;
    bool failed_by_setup;
} Starting;

static void starting_clear(Starting *starting)
{
    layer_unref(starting->layer);
    json_decref(starting->environment);
    repo_free(starting->repo);
    workspace_row_free(starting->row);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Starting, starting_clear)

/* Only a first start fails by a setup, and only by one that its caller gave. Otherwise the draft or
 * the project may be what is broken, and it takes a sandbox to mend that. */
static bool put_up_with(Starting *starting, bool is_callers, GError **cause, GError **error)
{
    const Box *box = starting->workspace->box;
    bool is_cancelled = error_is(*cause, ERROR_CANCELLED) || error_is(*cause, ERROR_OUT_OF_CREDITS);
    starting->failed_by_setup = !is_cancelled && starting->is_first && is_callers;
    if (is_cancelled || starting->failed_by_setup || (box && !sandbox_is_alive(box->sandbox)))
        return fail_with(error, cause);
    workspace_notice(starting->workspace, "The sandbox is not fully set up: %s.",
                     (*cause)->message);
    g_clear_error(cause);
    return true;
}

/* Files that rest on a layer stay on it, whatever becomes of the draft, until the setup changes. */
static bool choose_layer(Starting *starting, GError **error)
{
    const Workspace *workspace = starting->workspace;
    const json_t *environment = starting->environment;
    if (folder_is_sealed(workspace->folder))
        starting->layer = layer_under(starting->repo, workspace->folder);
    if (!environment || (starting->layer && prepare_made(starting->layer, environment)))
        return true;
    g_autoptr(GError) cause = NULL;
    Layer *layer = NULL;
    Preparation preparation = {workspace->engine, starting->caller, starting->row, starting->repo,
                               environment};
    if (!prepare_layer(&preparation, &layer, &cause))
        return put_up_with(starting, json_has_string(environment, "source", "caller"), &cause,
                           error);
    if (layer) {
        layer_unref(starting->layer);
        starting->layer = layer;
    }
    return true;
}

/* A layer can be in the way of the draft's files, and it takes a sandbox to mend that too. Files
 * that are there already stay on the layer that they have. */
static Box *start_box(const Starting *starting, GError **error)
{
    const Workspace *workspace = starting->workspace;
    BoxSpec spec = {starting->row, starting->repo, workspace->folder,
                    .environment = starting->environment, .layer = starting->layer};
    g_autoptr(GError) cause = NULL;
    Box *box = box_start(workspace->engine, starting->caller, &spec, &cause);
    if (box)
        return box;
    bool has_files = folder_is_sealed(workspace->folder);
    if (!spec.layer || error_is(cause, ERROR_CANCELLED) ||
        (has_files && layer_is_under(spec.layer, workspace->folder))) {
        fail_with(error, &cause);
        return NULL;
    }
    g_autoptr(Layer) former = has_files ? layer_under(starting->repo, workspace->folder) : NULL;
    spec.layer = former;
    box = box_start(workspace->engine, starting->caller, &spec, error);
    if (box)
        workspace_notice(starting->workspace,
                         "The sandbox is not fully set up. With what the setup made, it fails: %s.",
                         cause->message);
    return box;
}

static bool bring_up(Starting *starting, GError **error)
{
    Workspace *workspace = starting->workspace;
    Engine *engine = workspace->engine;
    const Caller *caller = starting->caller;
    int approvals = g_atomic_int_get(&engine->approvals);
    starting->repo = origin_open_repo(engine, starting->row, error);
    if (!starting->repo || !approval_find(engine, starting->row, &starting->environment, error) ||
        !choose_layer(starting, error))
        return false;
    Box *box = start_box(starting, error);
    if (!box)
        return false;
    box->approvals = approvals;
    if (g_str_equal(sandbox_machine(box->sandbox)->isolation, ISOLATION_UNENFORCED))
        workspace_notice(workspace, "Egress is unenforced: nothing is shown to keep this sandbox "
                                    "from hosts that it is not allowed.");
    workspace_swap_box(workspace, box);
    g_autoptr(GError) cause = NULL;
    if (!services_start(box, starting->environment, caller, NULL, &cause) &&
        !put_up_with(starting, false, &cause, error))
        return false;
    if (box->was_filled &&
        !setup_run(box, setup_chosen(box->choices), NULL, caller, NULL, &cause) &&
        !put_up_with(starting, true, &cause, error))
        return false;
    /* From here on the files have unsynced writes, which a power cut would tear. A full disk keeps
     * the old seal, and must not keep the user from going in to make room. */
    return folder_seal(workspace->folder, false, &cause) || !box->was_filled ||
           fail_with(error, &cause);
}

/* A first start that fails in any other way than by its setup leaves no workspace at all. */
static bool give_up(const Starting *starting, GError **cause, GError **error)
{
    const WorkspaceRow *row = starting->row;
    box_unref(workspace_take_box(starting->workspace));
    /* A provision says itself what becomes of a start that was cut short. */
    bool is_cut = provision_is_under_way(starting->workspace) && error_is(*cause, ERROR_CANCELLED);
    bool stays = starting->failed_by_setup || (starting->is_first && row->error_message && !is_cut);
    if (stays && state_move(starting->workspace, STATE_ERROR, (*cause)->message, NULL) &&
        starting->failed_by_setup)
        return fail(
            error, ERROR_CONFLICT,
            "%1$s. Mend that and run `paddock retry %2$s`, or remove it with `paddock rm %2$s`",
            (*cause)->message, row->name);
    return fail_with(error, cause);
}

static bool start(Workspace *workspace, const Caller *caller, GError **error)
{
    if (workspace->box)
        sandbox_machine(workspace->box->sandbox)->is_spared = true;
    box_unref(workspace_take_box(workspace));
    g_auto(Starting) starting = {workspace, caller,
                                 store_workspace(workspace->engine->store, workspace->id, error)};
    if (!starting.row || !state_check_startable(starting.row, error))
        return false;
    starting.is_first = g_str_equal(starting.row->state, STATE_STARTING);
    bool had_files = access(workspace->folder, F_OK) == 0;
    if (!starting.is_first)
        state_move(workspace, STATE_PAUSED, NULL, NULL);
    g_autoptr(GError) cause = NULL;
    if (!bring_up(&starting, &cause))
        return give_up(&starting, &cause, error);

    /* Becoming active for the first time is what acknowledges a new workspace. */
    if (starting.is_first)
        return state_move(workspace, STATE_ACTIVE, NULL, error);
    state_move(workspace, STATE_ACTIVE, NULL, NULL);
    if (workspace->box->was_filled && had_files)
        workspace_notice(workspace,
                         "The sandbox's files were made again from the draft, because the machine "
                         "went down before they were saved. Files that were not kept are gone.");
    return true;
}

static void set_flags(Workspace *workspace, int abort_start, int started)
{
    LOCKED(&workspace->engine->lock);
    workspace->abort_start = abort_start;
    workspace->started = started;
    if (workspace->is_doomed && abort_start >= 0)
        flag_raise(abort_start);
}

/* A start holds the workspace's lock for as long as its setup takes, so others need a way to end
 * it, and to wait for it that they can give up. */
bool start_in_the_open(Workspace *workspace, const Caller *caller, Starter *how, GError **error)
{
    auto_close int abort_start = flag_new(), started = flag_new(),
                   either = flag_either(abort_start, caller->wait.cancel_fd);
    Caller starter = *caller;
    starter.wait.cancel_fd = either;
    set_flags(workspace, abort_start, started);
    bool has_started = how(workspace, &starter, error);
    set_flags(workspace, -1, -1);
    flag_raise(started);
    return has_started;
}

bool start_sandbox_of(Workspace *workspace, const Caller *caller, GError **error)
{
    return start_in_the_open(workspace, caller, start, error);
}

static bool lists_differ(const json_t *a, const json_t *b)
{
    return (json_array_size(a) || json_array_size(b)) && !json_equal(a, b);
}

static bool needs_another_start(const json_t *now, const json_t *then)
{
    for (const char *const *name = STRV("setup", "inputs", "hosts", "variables", "services"); *name;
         name++)
        if (lists_differ(json_object_get(now, *name), json_object_get(then, *name)))
            return true;
    bool uses_folder = json_array_size(json_object_get(now, "setup")) ||
                       json_array_size(json_object_get(now, "services"));
    return uses_folder &&
           !json_equal(json_object_get(now, "folder"), json_object_get(then, "folder"));
}

bool start_is_outdated(Workspace *workspace)
{
    Engine *engine = workspace->engine;
    Box *box = workspace->box;
    int approvals = g_atomic_int_get(&engine->approvals);
    if (box->approvals == approvals)
        return false;
    g_autoptr(WorkspaceRow) row = store_workspace(engine->store, workspace->id, NULL);
    g_autoptr(json_t) environment = NULL;
    if (!row || !approval_find(engine, row, &environment, NULL))
        return false;
    if (needs_another_start(environment, box->approved))
        return true;
    box->approvals = approvals;
    return false;
}

#include "engine/draft.h"

#include "engine/fill.h"
#include "engine/offer.h"
#include "engine/origin.h"
#include "engine/sync.h"
#include "policy/names.h"
#include "repo/apply.h"
#include "repo/shipment.h"
#include "repo/trees.h"
#include "store/audit.h"
#include "wire/scope.h"

#define MOVED_ON_NAMED 200

static const char *const status_names[] = {
    ['A'] = "added", ['D'] = "deleted", ['M'] = "modified", ['R'] = "renamed", ['T'] = "modified",
};

static json_t *describe_change(const Change *change)
{
    json_t *file = json_pack("{so ss}", "path", json_text(change->path), "status",
                             status_names[(int)change->status]);
    if (!g_utf8_validate(change->path, -1, NULL))
        json_object_set_new(file, "path_bytes", json_bytes(change->path));
    if (change->old_path)
        json_object_set_new(file, "old_path", json_text(change->old_path));
    g_autofree char *reason = change->after.mode ? name_runs_on_host(change->path) : NULL;
    if (reason)
        json_object_set_new(file, "runs_on_host", json_string(reason));
    return file;
}

static json_t *describe_changes(const GPtrArray *changes)
{
    json_t *files = json_array();
    for (guint i = 0; i < changes->len; i++)
        json_array_append_new(files, describe_change(changes->pdata[i]));
    return files;
}

json_t *draft_describe(Engine *engine, const WorkspaceRow *row, const Wait *wait, GError **error)
{
    g_autoptr(Repo) repo = origin_open_repo(engine, row, error);
    if (!repo)
        return NULL;
    Git git = repo_git(repo, wait);
    g_autoptr(GPtrArray) changes = tree_compare(&git, row->base_tree, row->draft_tree, true, error);
    if (!changes)
        return NULL;
    return json_pack("{ss ss sb so}", "tree", row->draft_tree, "base_tree", row->base_tree,
                     "applied", changes->len && g_str_equal(row->draft_tree, row->applied_tree),
                     "files", describe_changes(changes));
}

bool draft_send_patch(Engine *engine, const WorkspaceRow *row, const Caller *caller,
                      bool is_text_only, GError **error)
{
    g_autoptr(Repo) repo = origin_open_repo(engine, row, error);
    if (!repo)
        return false;
    /* Git gets the end that blocks. */
    auto_frame Frame offer = {.stream_count = 1, .streams = {{STREAM_READ, -1}}};
    Stream writer = {.fd = -1};
    bool offered = stream_open(STREAM_WRITE, &offer.streams[0].fd, &writer) &&
                   caller->send_streams(caller, &offer);
    auto_close int fd = writer.fd;
    if (!offered)
        return fail_errno(error, "cannot pass the patch");
    frame_clear(&offer);
    return parcel_write_patch(repo, row->base_tree, row->draft_tree, is_text_only, fd,
                              &caller->wait, error);
}

static bool is_named(GHashTable *named, const Change *change)
{
    return !named || paths_cover(named, change->path) ||
           (change->old_path && paths_cover(named, change->old_path));
}

static bool check_named(GHashTable *named, Listing *edits, const WorkspaceRow *row, GError **error)
{
    g_autoptr(GHashTable) folders = paths_ancestors(edits);
    g_autoptr(GPtrArray) paths = string_set_sorted(named);
    for (guint i = 0; i < paths->len; i++) {
        const char *path = paths->pdata[i];
        if (!g_hash_table_contains(edits, path) && !g_hash_table_contains(folders, path))
            return fail(error, ERROR_NOT_FOUND,
                        "the draft does not change %s. `paddock status %s` lists what it does",
                        path, row->name);
    }
    return true;
}

/* A rename is one change, so naming either of its paths takes back both. */
static Listing *reverse_changes(const GPtrArray *changes, GHashTable *named, json_t *files)
{
    Listing *edits = listing_new();
    for (guint i = 0; i < changes->len; i++) {
        const Change *change = changes->pdata[i];
        if (!is_named(named, change))
            continue;
        listing_set(edits, change->path, NULL);
        listing_set(edits, change->old_path ? change->old_path : change->path, &change->before);
        json_array_append_new(files, describe_change(change));
    }
    return edits;
}

/* A file cannot come back where the draft has put a folder, nor a folder where it has a file. */
static bool check_nothing_else(const Git *git, const char *from, const char *to, Listing *edits,
                               GError **error)
{
    g_autoptr(GPtrArray) changes = tree_compare(git, from, to, false, error);
    for (guint i = 0; changes && i < changes->len; i++) {
        const Change *change = changes->pdata[i];
        if (!g_hash_table_contains(edits, change->path))
            return fail(error, ERROR_CONFLICT,
                        "the draft has %s in that place now. Name it too, to drop both",
                        change->path);
    }
    return changes != NULL;
}

json_t *draft_drop(const Lease *lease, GHashTable *named, const Wait *wait, GError **error)
{
    Workspace *workspace = lease->workspace;
    Engine *engine = workspace->engine;
    LOCKED(&workspace->lock);
    g_autoptr(WorkspaceRow) row = store_workspace(engine->store, workspace->id, error);
    g_autoptr(Repo) repo = row ? origin_open_repo(engine, row, error) : NULL;
    if (!repo)
        return NULL;
    Git git = repo_git(repo, wait);
    g_autoptr(GPtrArray) changes = tree_compare(&git, row->base_tree, row->draft_tree, true, error);
    if (!changes)
        return NULL;
    g_autoptr(json_t) files = json_array();
    g_autoptr(Listing) edits = reverse_changes(changes, named, files);
    if (named && !check_named(named, edits, row, error))
        return NULL;

    /* The draft changes last, so a failure leaves it whole. */
    g_autofree char *tree = tree_edit(&git, row->draft_tree, edits, error);
    if (!tree || !check_nothing_else(&git, row->draft_tree, tree, edits, error) ||
        !repo_pin(repo, row->id, tree, wait, error) ||
        !box_write_tree(lease->box, repo, lease->box->project, row->draft_tree, tree, wait,
                        error) ||
        !store_set_draft(engine->store, row->id, tree, error))
        return NULL;
    workspace_log(workspace, "draft.dropped",
                  json_pack("{ss si}", "tree", tree, "dropped", (int)json_array_size(files)));
    return g_steal_pointer(&files);
}

static bool check_can_apply(const WorkspaceRow *row, GError **error)
{
    if (row->remote)
        return fail(
            error, ERROR_CONFLICT,
            "%1$s began from a remote, so it has no folder to apply to. Use `paddock push %1$s`",
            row->name);
    if (row->upload)
        return fail(
            error, ERROR_CONFLICT,
            "%1$s was uploaded from another machine. Run `paddock apply %1$s` there, logged "
            "in to this server",
            row->name);
    if (!*row->folder)
        return fail(
            error, ERROR_CONFLICT,
            "%1$s began empty, so it has no folder to apply to. Use `paddock diff %1$s | git "
            "apply`, or `paddock cp`",
            row->name);
    g_autofree char *version = git_version(&wait_forever, error);
    return version != NULL;
}

/* Before the apply, when any file that differs from what was last delivered is the person's doing.
 */
static GPtrArray *find_moved_on(Engine *engine, const WorkspaceRow *row, const Repo *repo,
                                const Caller *caller, GError **error)
{
    CaptureRequest request = {row->folder, .variables = caller_variables(caller),
                              .state = engine->state, .scratch = engine->scratch,
                              .wait = &caller->wait};
    g_autoptr(Capture) capture = capture_folder(&request, error);
    Git git = repo_git(repo, &caller->wait);
    return capture && repo_import(repo, capture, &caller->wait, error)
               ? tree_compare(&git, row->applied_tree, capture->tree, false, error)
               : NULL;
}

json_t *draft_describe_applied(const GPtrArray *changes, const GPtrArray *moved_on)
{
    json_t *paths = json_array();
    for (guint i = 0; moved_on && i < MIN(moved_on->len, MOVED_ON_NAMED); i++)
        json_array_append_new(paths, json_text(((Change *)moved_on->pdata[i])->path));
    return json_pack("{so so si}", "files", describe_changes(changes), "moved_on", paths,
                     "moved_on_count", moved_on ? (int)moved_on->len : 0);
}

typedef struct {
    WorkspaceRow *row;
    Repo *repo;
    Parcel *parcel;
    json_t *evidence;
    bool has_passed;
} Leaving;

static void leaving_clear(Leaving *leaving)
{
    json_decref(leaving->evidence);
    parcel_free(leaving->parcel);
    repo_free(leaving->repo);
    workspace_row_free(leaving->row);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Leaving, leaving_clear)

/* The gate, given the row. The workspace's lock is held. */
static bool let_leave(Leaving *leaving, Engine *engine, Demand demand, const Wait *wait,
                      GError **error)
{
    const WorkspaceRow *row = leaving->row;
    const Repo *repo = leaving->repo = origin_open_repo(engine, row, error);
    if (!repo || !evidence_demand(engine, row, demand, "applied", &leaving->evidence, error))
        return false;
    Git git = repo_git(repo, wait);
    leaving->has_passed = json_has_string(leaving->evidence, "result", RESULT_PASSED);
    return sync_check_resolved(&git, row, "applied", error) &&
           (leaving->parcel =
                parcel_make(repo, row->base_tree, row->applied_tree, row->draft_tree, wait, error));
}

static bool record_applied(Workspace *workspace, const Caller *caller, const Leaving *leaving,
                           json_int_t count, GError **error)
{
    Store *store = workspace->engine->store;
    const WorkspaceRow *row = leaving->row;
    if (!store_set_applied(store, row->id, row->draft_tree, error))
        return false;
    audit_add(store, row->team_id, caller->person_id, "draft.applied",
              json_pack("{ss ss ss ss?}", "workspace", row->name, "workspace_id", row->id, "tree",
                        row->draft_tree, "check", json_get_string(leaving->evidence, "result")));
    workspace_log(workspace, "draft.applied",
                  json_pack("{ss sI}", "tree", row->draft_tree, "applied", count));
    return true;
}

json_t *draft_apply(Workspace *workspace, const Caller *caller, Demand demand, GError **error)
{
    /* Two workspaces of one project must not merge into its folder at once. */
    static pthread_mutex_t applying = PTHREAD_MUTEX_INITIALIZER;
    Engine *engine = workspace->engine;
    LOCKED(&workspace->lock);
    g_auto(Leaving) leaving = {store_workspace(engine->store, workspace->id, error)};
    const WorkspaceRow *row = leaving.row;
    if (!row || !check_can_apply(row, error) ||
        !let_leave(&leaving, engine, demand, &caller->wait, error))
        return NULL;

    LOCKED(&applying);
    g_autoptr(GPtrArray) moved_on =
        leaving.has_passed ? find_moved_on(engine, row, leaving.repo, caller, error) : NULL;
    if (leaving.has_passed && !moved_on)
        return NULL;
    ApplyRequest request = {row->folder,   caller_variables(caller),
                            caller->umask, engine->scratch,
                            &caller->wait, engine->state};
    g_autoptr(GPtrArray) changes = apply_parcel(&request, leaving.parcel, error);
    if (!changes)
        return NULL;
    if (!record_applied(workspace, caller, &leaving, changes->len, error)) {
        fail_prefix(error, "the draft was applied, but that could not be recorded");
        return NULL;
    }
    return draft_describe_applied(changes, moved_on);
}

/* The lock is not held while the client works. What it gets is the tree that passed the gate, and
 * that is what is recorded, whatever the draft has become. */
bool draft_deliver(Workspace *workspace, const Caller *caller, Demand demand, GError **error)
{
    Engine *engine = workspace->engine;
    g_auto(Leaving) leaving = {0};
    {
        LOCKED(&workspace->lock);
        leaving.row = store_workspace(engine->store, workspace->id, error);
        if (!leaving.row || !let_leave(&leaving, engine, demand, &caller->wait, error))
            return false;
    }
    const WorkspaceRow *row = leaving.row;
    auto_close int fd = offer_stream(caller, STREAM_DUPLEX, "a stream", error);
    Courier courier = courier_of(fd, &caller->wait, 0);
    g_autoptr(json_t) answer =
        fd >= 0 && shipment_send(&courier, leaving.repo, leaving.parcel,
                                 leaving.has_passed ? row->applied_tree : NULL, error)
            ? courier_hear(&courier, error)
            : NULL;
    if (!answer)
        return false;
    LOCKED(&workspace->lock);
    g_autoptr(WorkspaceRow) now = store_workspace(engine->store, workspace->id, error);
    return now &&
           (g_str_equal(now->base_tree, row->base_tree) ||
            fail(error, ERROR_CONFLICT, "%s was synced meanwhile. Apply it again", row->name)) &&
           record_applied(workspace, caller, &leaving, MAX(json_get_integer(answer, "applied"), 0),
                          error);
}

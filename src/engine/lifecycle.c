#include "engine/lifecycle.h"

#include <string.h>

#include "engine/marks.h"
#include "engine/turn.h"
#include "store/events.h"

extern const char *const data_workspace_names[];

#define NAME_LENGTH_MAX 63
#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-"
#define PLAIN_NAME_TRIES 8
#define NAME_TRIES 32

static char *generate_name(int attempt)
{
    const char *const *words = data_workspace_names;
    int slash = 0, count = (int)g_strv_length((char **)words);
    while (*words[slash] != '/')
        slash++;
    const char *first = words[g_random_int_range(0, slash)];
    const char *second = words[g_random_int_range(slash + 1, count)];
    if (attempt < PLAIN_NAME_TRIES)
        return g_strdup_printf("%s-%s", first, second);
    return g_strdup_printf("%s-%s-%d", first, second, g_random_int_range(2, 10000));
}

static bool check_name(const char *name, GError **error)
{
    return !name ||
           (g_ascii_isalnum(*name) && strlen(name) <= NAME_LENGTH_MAX &&
            !name[strspn(name, NAME_CHARACTERS)]) ||
           fail(error, ERROR_INVALID,
                "\"%s\" cannot be a workspace's name. Use up to %d letters, digits, dots, dashes "
                "and underscores, beginning with a letter or a digit",
                name, NAME_LENGTH_MAX);
}

static bool add_row(Engine *engine, WorkspaceRow *row, const char *name, GError **error)
{
    for (int attempt = 0;; attempt++) {
        g_free(row->name);
        row->name = name ? g_strdup(name) : generate_name(attempt);
        g_autoptr(GError) cause = NULL;
        if (store_add_workspace(engine->store, row, &cause))
            return true;
        if (!error_is(cause, ERROR_CONFLICT))
            return fail_with(error, &cause);
        if (name || attempt == NAME_TRIES)
            return fail(error, ERROR_CONFLICT,
                        "there is already a workspace called %1$s. Choose another name, or remove "
                        "that one with `paddock rm %1$s`",
                        row->name);
    }
}

Workspace *lifecycle_create(Engine *engine, const Caller *caller, const OriginOptions *options,
                            json_t **ret_left_out, GError **error)
{
    g_autoptr(Origin) origin = check_name(options->name, error)
                                   ? origin_prepare(engine, caller, options, NULL, error)
                                   : NULL;
    if (!origin || !add_row(engine, origin->row, options->name, error))
        return NULL;
    const WorkspaceRow *row = origin->row;
    g_autoptr(Workspace) workspace = workspace_get(engine, row->id);
    if (json_array_size(origin->left_out))
        workspace_log(workspace, "capture", json_pack("{sO}", "left_out", origin->left_out));

    const char *base = row->head_in_mirror ? row->base_tree : row->head;
    g_autoptr(Lease) lease = repo_pin(origin->repo, row->id, base, &caller->wait, error)
                                 ? workspace_lease(workspace, caller, NULL, error)
                                 : NULL;
    if (!lease) {
        lifecycle_remove(workspace, REMOVE_BY_FORCE, NULL);
        return NULL;
    }
    origin->was_used = true;
    *ret_left_out = json_incref(origin->left_out);
    return g_steal_pointer(&workspace);
}

bool lifecycle_has_pending_draft(const WorkspaceRow *row)
{
    return !g_str_equal(row->draft_tree, row->base_tree) &&
           !g_str_equal(row->draft_tree, row->applied_tree);
}

static bool check_safe(Workspace *workspace, const WorkspaceRow *row, GError **error)
{
    if (turns_running(workspace, NULL))
        return fail(error, ERROR_CONFLICT,
                    "an agent is working in %1$s. Stop it with `paddock stop %1$s`, or discard "
                    "its work with `paddock rm %1$s --force`",
                    row->name);
    if (workspace_is_leased(workspace))
        return fail(
            error, ERROR_CONFLICT,
            "a command is running in %1$s. Wait for it, or end it with `paddock rm %1$s --force`",
            row->name);
    if (marks_are_abandoned(workspace))
        return fail(error, ERROR_CONFLICT,
                    "%1$s holds work from a turn that was cut short. Add it to the draft with "
                    "`paddock keep %1$s`, "
                    "or discard it with `paddock rm %1$s --force`",
                    row->name);
    if (lifecycle_has_pending_draft(row))
        return fail(
            error, ERROR_CONFLICT,
            "%1$s has a draft that was not applied. Bring it home with `paddock apply %1$s`, "
            "or discard it with `paddock rm %1$s --force`",
            row->name);
    return true;
}

/* Deleting a row takes room too, so on a full disk the files go first. */
static bool remove_row(Workspace *workspace, GError **error)
{
    Store *store = workspace->engine->store;
    g_autoptr(GError) cause = NULL;
    if (store_remove_workspace(store, workspace->id, &cause))
        return true;
    if (!error_is(cause, ERROR_NO_SPACE))
        return fail_with(error, &cause);
    box_unref(workspace_take_box(workspace));
    return folder_remove(workspace->folder, error) &&
           store_remove_workspace(store, workspace->id, error);
}

typedef struct {
    Engine *engine;
    Box *box;
    Scratch *trash;
    Repo *repo;
} Remains;

static void clear_away(void *data)
{
    g_autofree Remains *remains = data;
    if (remains->box)
        remains->box->trash = g_steal_pointer(&remains->trash);
    box_unref(remains->box);
    scratch_free(remains->trash);
    if (remains->repo)
        checkout_sweep(remains->repo);
    repo_free(remains->repo);
    images_sweep(remains->engine);
}

bool lifecycle_remove(Workspace *workspace, Removal removal, GError **error)
{
    Engine *engine = workspace->engine;
    if (removal == REMOVE_BY_FORCE)
        turns_stop(workspace, &wait_forever);
    LOCKED(&workspace->lock);
    g_autoptr(WorkspaceRow) row = store_workspace(engine->store, workspace->id, error);
    if (!row || (removal != REMOVE_BY_FORCE && !check_safe(workspace, row, error)) ||
        !remove_row(workspace, error))
        return false;

    Remains *remains = g_new0(Remains, 1);
    remains->engine = engine;
    remains->box = workspace_take_box(workspace);
    scratch_take(&remains->trash, engine->scratch, workspace->folder);
    g_autoptr(Repo) repo = origin_open_repo(engine, row, NULL);
    if (repo)
        repo_unpin_all(repo, row->id);
    if (removal == REMOVE_WITHOUT_TRACE || g_str_equal(row->state, STATE_STARTING)) {
        clear_away(remains);
        if (repo)
            origin_discard_unused(engine, repo, row->project_id);
    } else {
        remains->repo = g_steal_pointer(&repo);
        workers_start(&engine->background, clear_away, remains);
    }
    events_wake(engine->store, workspace->id);
    LOCKED(&engine->lock);
    g_hash_table_remove(engine->workspaces, workspace->id);
    return true;
}

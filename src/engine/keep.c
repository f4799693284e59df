#include "engine/keep.h"

#include "engine/choices.h"
#include "engine/fill.h"
#include "engine/origin.h"
#include "engine/sieve.h"
#include "policy/names.h"
#include "repo/staging.h"
#include "sandbox/transfer.h"

typedef struct {
    Box *box;
    const Wait *wait;
    WorkspaceRow *row;
    Repo *repo;
    Git git;
    Scratch *scratch;
    GHashTable *paths; /* Those still in question. */
    Listing *in_draft;
    Sieve sieve;
    guint count;
} Keeping;

static void keeping_clear(Keeping *keeping)
{
    GHashTable *tables[] = {
        keeping->paths,         keeping->in_draft,
        keeping->sieve.present, keeping->sieve.tracked,
        keeping->sieve.ignored, keeping->sieve.left_out,
        keeping->sieve.wanted,  keeping->sieve.submodule_folders,
        keeping->sieve.foreign,
    };
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        if (tables[i])
            g_hash_table_unref(tables[i]);
    scratch_free(keeping->scratch);
    repo_free(keeping->repo);
    workspace_row_free(keeping->row);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Keeping, keeping_clear)

static bool add_draft_changes(Keeping *keeping, const char *from, GError **error)
{
    const char *draft = keeping->row->draft_tree;
    if (g_str_equal(from, draft))
        return true;
    g_autoptr(GPtrArray) changes = tree_compare(&keeping->git, from, draft, false, error);
    for (guint i = 0; changes && i < changes->len; i++)
        g_hash_table_add(keeping->paths, g_strdup(((Change *)changes->pdata[i])->path));
    return changes != NULL;
}

/* A file differs from the draft only if either of them differs from the checkout. */
static bool find_all(Keeping *keeping, GHashTable *named, GError **error)
{
    g_autoptr(Snapshot) baseline = box_baseline(keeping->box, error);
    keeping->paths = baseline ? snapshot_changes(baseline, keeping->sieve.present) : NULL;
    if (!baseline || !add_draft_changes(keeping, keeping->row->checkout, error))
        return false;
    if (named) {
        paths_keep_covered(keeping->paths, named);
        string_set_add_all(keeping->paths, named);
    }
    return true;
}

/* A file that came and went meanwhile is in neither snapshot, yet somebody may have kept it. */
static bool find_recent(Keeping *keeping, const Selection *selection, GError **error)
{
    keeping->paths = snapshot_changes(selection->since, keeping->sieve.present);
    return !selection->draft_then || add_draft_changes(keeping, selection->draft_then, error);
}

static bool find_wanted(Keeping *keeping, GError **error)
{
    Sieve *sieve = &keeping->sieve;
    g_autoptr(GHashTable) asked = sieve_disposable_folders(keeping->paths);
    string_set_add_all(asked, keeping->paths);
    g_autoptr(Listing) committed = keeping->row->head_in_mirror
                                       ? tree_list(&keeping->git, keeping->row->head, asked, error)
                                       : listing_new();
    if (!committed)
        return false;
    sieve->wanted = sieve_disposable_folders(committed);
    string_set_add_all(sieve->wanted, committed);
    GHashTableIter each;
    g_hash_table_iter_init(&each, keeping->in_draft);
    for (void *path, *blob; g_hash_table_iter_next(&each, &path, &blob);)
        if (!blob_equal(blob, g_hash_table_lookup(sieve->tracked, path)))
            g_hash_table_add(sieve->wanted, g_strdup(path));
    return true;
}

/* A path that was a folder stands for every file that the draft has under it. */
static bool find_tracked(Keeping *keeping, GError **error)
{
    Sieve *sieve = &keeping->sieve;
    const char *base = keeping->row->base_tree;
    keeping->in_draft = tree_list(&keeping->git, keeping->row->draft_tree, keeping->paths, error);
    sieve->tracked =
        keeping->in_draft ? tree_list(&keeping->git, base, keeping->paths, error) : NULL;
    if (!sieve->tracked)
        return false;
    string_set_add_all(keeping->paths, keeping->in_draft);
    g_autoptr(Listing) submodules =
        tree_list_submodules(&keeping->git, base, keeping->paths, error);
    if (!submodules || !find_wanted(keeping, error))
        return false;
    listing_add_all(sieve->tracked, keeping->in_draft);
    listing_add_all(sieve->tracked, submodules);
    listing_add_all(submodules, keeping->in_draft);
    listing_keep_submodules(submodules);
    sieve->submodule_folders = paths_ancestors(submodules);
    return true;
}

static bool check_named(const Keeping *keeping, GError **error)
{
    const Sieve *sieve = &keeping->sieve;
    g_autoptr(GHashTable) known = string_set_new();
    string_set_add_all(known, sieve->present);
    string_set_add_all(known, sieve->tracked);
    g_autoptr(GHashTable) folders = paths_ancestors(known);
    g_autoptr(GPtrArray) named = string_set_sorted(sieve->named);
    for (guint i = 0; i < named->len; i++) {
        const char *path = named->pdata[i];
        if (!name_fits_draft(path))
            return fail(error, ERROR_FORBIDDEN,
                        "a draft cannot hold %s: it is part of a .git folder", path);
        if (!g_hash_table_contains(known, path) && !g_hash_table_contains(folders, path))
            return fail(error, ERROR_NOT_FOUND,
                        "%s has no file at %s. Paths count from the top of the project",
                        keeping->row->name, path);
    }
    return true;
}

/* The rule files that bear on the paths: `name` in each folder above them. */
static GHashTable *rule_files(GHashTable *paths, const char *name)
{
    g_autoptr(GHashTable) folders = paths_ancestors(paths);
    GHashTable *files = string_set_new();
    GHashTableIter each;
    g_hash_table_iter_init(&each, folders);
    for (void *folder; g_hash_table_iter_next(&each, &folder, NULL);)
        g_hash_table_add(files, g_build_filename(folder, name, NULL));
    return files;
}

/* Whether git's word matters: the path is there, and is new. */
static bool is_new_file(const Keeping *keeping, const char *path)
{
    const Entry *entry = g_hash_table_lookup(keeping->sieve.present, path);
    return entry && entry->kind != ENTRY_HIDDEN &&
           !g_hash_table_contains(keeping->sieve.tracked, path);
}

/* What was added inside with `git add -f` is tracked. Only the sandbox's own git may read its
 * index; if that fails or lies, the worst is a file more or less in the draft, in plain sight. */
static void admit_forced(Keeping *keeping)
{
    g_autoptr(GString) forced =
        box_output(keeping->box,
                   STRV("git", "-c", "core.fsmonitor=false", "ls-files", "-z", "--cached",
                        "--ignored", "--exclude-standard"),
                   keeping->wait, NULL);
    const char *path;
    for (gsize at = 0; forced && (path = string_next_record(forced, &at));)
        g_hash_table_remove(keeping->sieve.ignored, path);
}

/* Before the files are fetched, so that an ignored gigabyte is never copied. */
static bool drop_ignored(Keeping *keeping, GError **error)
{
    g_autoptr(GHashTable) asked = string_set_new();
    GHashTableIter each;
    g_hash_table_iter_init(&each, keeping->paths);
    for (void *path; g_hash_table_iter_next(&each, &path, NULL);)
        if (is_new_file(keeping, path))
            g_hash_table_add(asked, g_strdup(path));
    if (!g_hash_table_size(asked))
        return true;

    g_autofree char *staging = g_build_filename(keeping->scratch->path, "rules", NULL);
    g_autoptr(GHashTable) rules = rule_files(asked, ".gitignore");
    g_autoptr(GHashTable) fetched = transfer_fetch(keeping->box->sandbox, keeping->box->project,
                                                   rules, staging, NULL, keeping->wait, error);
    if (!fetched)
        return false;
    g_autoptr(GHashTable) folders = paths_ancestors(asked);
    g_hash_table_iter_init(&each, folders);
    for (void *folder; g_hash_table_iter_next(&each, &folder, NULL);)
        if (*(char *)folder)
            g_hash_table_add(asked, g_strconcat(folder, "/", NULL));
    keeping->sieve.ignored = staging_ignored(keeping->repo, staging, keeping->row->excludes, asked,
                                             keeping->wait, error);
    if (!keeping->sieve.ignored)
        return false;
    if (g_hash_table_size(keeping->sieve.ignored))
        admit_forced(keeping);
    sieve_apply(&keeping->sieve, keeping->paths);
    return true;
}

/* Fetches and stores what is left in question, and returns how it differs from the draft. */
static Listing *find_edits(Keeping *keeping, GError **error)
{
    g_autofree char *staging = g_build_filename(keeping->scratch->path, "files", NULL);
    g_autoptr(GHashTable) asked = rule_files(keeping->paths, ".gitattributes");
    string_set_add_all(asked, keeping->paths);
    g_autoptr(GHashTable) unreadable = string_set_new();
    g_autoptr(GHashTable) fetched =
        transfer_fetch(keeping->box->sandbox, keeping->box->project, asked, staging, unreadable,
                       keeping->wait, error);
    if (!fetched)
        return NULL;
    string_set_keep_only(fetched, keeping->paths);
    g_autoptr(Listing) stored =
        staging_store(keeping->repo, staging, fetched, keeping->in_draft, keeping->wait, error);
    if (!stored)
        return NULL;

    Listing *edits = listing_new();
    GHashTableIter each;
    g_hash_table_iter_init(&each, keeping->paths);
    for (void *path; g_hash_table_iter_next(&each, &path, NULL);) {
        const Blob *now = g_hash_table_lookup(stored, path);
        if (g_hash_table_contains(unreadable, path))
            g_hash_table_replace(keeping->sieve.left_out, g_strdup(path),
                                 "unreadable, or not a regular file");
        else if (!now && g_hash_table_contains(fetched, path))
            g_hash_table_replace(keeping->sieve.left_out, g_strdup(path), "refused by git");
        else if (!blob_equal(now, g_hash_table_lookup(keeping->in_draft, path)))
            listing_set(edits, path, now);
    }
    return edits;
}

static bool begin(Keeping *keeping, const Workspace *workspace, const Selection *selection,
                  GError **error)
{
    Engine *engine = workspace->engine;
    keeping->sieve.named = selection->named;
    keeping->sieve.left_out = string_set_new();
    keeping->row = store_workspace(engine->store, workspace->id, error);
    keeping->repo = keeping->row ? origin_open_repo(engine, keeping->row, error) : NULL;
    keeping->scratch = keeping->repo ? scratch_new(engine->scratch, error) : NULL;
    keeping->sieve.present =
        keeping->scratch ? snapshot_take(keeping->box->sandbox, keeping->wait, error) : NULL;
    if (!keeping->sieve.present)
        return false;
    g_autoptr(json_t) choices = choices_of(keeping->row);
    keeping->sieve.foreign = choices_foreign_paths(choices);
    keeping->git = repo_git(keeping->repo, keeping->wait);
    if (selection->only) {
        keeping->paths = string_set_new();
        string_set_add_all(keeping->paths, selection->only);
        return true;
    }
    return selection->since ? find_recent(keeping, selection, error)
                            : find_all(keeping, selection->named, error);
}

static void leave_out(Keeping *keeping, Listing *edits)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, edits);
    for (void *path; g_hash_table_iter_next(&each, &path, NULL);)
        g_hash_table_replace(keeping->sieve.left_out, g_strdup(path),
                             "changed by a command, and not kept");
    g_hash_table_remove_all(edits);
}

/* The draft with the selection's changes, which are counted. */
static char *build_tree(Keeping *keeping, const Workspace *workspace, const Selection *selection,
                        GError **error)
{
    if (!begin(keeping, workspace, selection, error) || !find_tracked(keeping, error) ||
        (selection->named && !check_named(keeping, error)))
        return NULL;
    sieve_apply(&keeping->sieve, keeping->paths);
    g_autoptr(Listing) edits = drop_ignored(keeping, error) ? find_edits(keeping, error) : NULL;
    if (edits && selection->only_reports)
        leave_out(keeping, edits);
    keeping->count = edits ? g_hash_table_size(edits) : 0;
    return edits ? tree_edit(&keeping->git, keeping->row->draft_tree, edits, error) : NULL;
}

char *keep_survey(const Lease *lease, const Wait *wait, GError **error)
{
    g_auto(Keeping) keeping = {.box = lease->box, .wait = wait};
    return build_tree(&keeping, lease->workspace, &(Selection){0}, error);
}

char *keep_note_unkept(const Lease *lease)
{
    Workspace *workspace = lease->workspace;
    LOCKED(&workspace->lock);
    g_auto(Keeping) keeping = {.box = lease->box, .wait = &wait_forever};
    g_autofree char *tree = build_tree(&keeping, workspace, &(Selection){0}, NULL);
    return tree && keeping.count && repo_pin(keeping.repo, workspace->id, tree, &wait_forever, NULL)
               ? g_steal_pointer(&tree)
               : NULL;
}

json_t *keep_changes(const Lease *lease, const Selection *selection, const Wait *wait,
                     GError **error)
{
    Workspace *workspace = lease->workspace;
    LOCKED(&workspace->lock);
    g_auto(Keeping) keeping = {.box = lease->box, .wait = wait};
    g_autofree char *tree = build_tree(&keeping, workspace, selection, error);
    if (!tree)
        return NULL;
    if (keeping.count && (!repo_pin(keeping.repo, workspace->id, tree, wait, error) ||
                          !store_set_draft(workspace->engine->store, workspace->id, tree, error)))
        return NULL;

    json_t *report = json_pack("{ss ss si}", "tree", tree, "previous_tree", keeping.row->draft_tree,
                               "kept", (int)keeping.count);
    sieve_report(&keeping.sieve, report);
    workspace_log(workspace, "draft.kept", json_deep_copy(report));
    return report;
}

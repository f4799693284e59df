#include "engine/fill.h"

#include <fcntl.h>

#include "engine/choices.h"
#include "engine/remote_files.h"
#include "engine/upload.h"
#include "repo/staging.h"
#include "repo/trees.h"
#include "sandbox/transfer.h"
#include "wire/jail_protocol.h"
#include "wire/pack.h"
#include "wire/scope.h"

/* Or pnpm, finding its home on another mount, would keep its store in the project. */
#define PNPM_SETTINGS ".config/pnpm/rc"
#define PNPM_STORE "store-dir=" SANDBOX_HOME "/.local/share/pnpm/store\n"

Snapshot *box_baseline(Box *box, GError **error)
{
    g_autofree char *file = g_build_filename(box->folder, BASELINE_FILE, NULL);
    return sandbox_machine(box->sandbox)->is_layered ? snapshot_empty()
                                                     : snapshot_load(file, error);
}

static bool set_baseline(Box *box, Snapshot *baseline, GError **error)
{
    g_autofree char *file = g_build_filename(box->folder, BASELINE_FILE, NULL);
    return snapshot_replace(baseline, file, error);
}

static bool export_and_confirm(Archive *archive, const Repo *repo, const char *from, const char *to,
                               GError **error)
{
    g_autoptr(GError) cause = NULL;
    bool written = staging_export(repo, from, to, archive, &cause);
    return cause ? fail_with(error, &cause) : transfer_confirm(archive, written, error);
}

bool box_write_tree(Box *box, const Repo *repo, const char *root, const char *from, const char *to,
                    const Wait *wait, GError **error)
{
    auto_archive Archive archive = {.fd = -1};
    return transfer_open(box->sandbox, GUEST_PUT, root, NULL, wait, &archive, error) &&
           export_and_confirm(&archive, repo, from, to, error);
}

/* Without an overlay, a layer is copied in wherever an overlay would let it show. */
typedef struct {
    Box *box;
    const Layer *old;    /* What the files have rested on so far, or NULL. */
    GHashTable *tracked; /* In the project, whether or not they are there. May be NULL. */
    const Wait *wait;
} Underlay;

typedef struct {
    Archive *archive;
    int root;
    GHashTable *tracked;
    Snapshot *present;
    GHashTable *folders; /* Of what is present. */
} Part;

static bool is_tracked(const Part *part, const char *path)
{
    return part->tracked && g_hash_table_contains(part->tracked, path);
}

/* A copy keeps a file's time, but not a link's. */
static VisitResult remove_if_untouched(void *data, const TreeNode *node)
{
    const Part *part = data;
    const Entry *copy = g_hash_table_lookup(part->present, node->path);
    Entry original = entry_from_status(ENTRY_NAME, node->path, &node->status);
    if (!copy || is_tracked(part, node->path) || copy->size != original.size ||
        !(S_ISLNK(original.mode) ? S_ISLNK(copy->mode) : copy->modified_ns == original.modified_ns))
        return VISIT_CONTINUE;
    g_hash_table_remove(part->present, node->path);
    return archive_put_name(part->archive, ENTRY_REMOVE, node->path) ? VISIT_CONTINUE : VISIT_FAIL;
}

static VisitResult put_if_absent(void *data, const TreeNode *node)
{
    const Part *part = data;
    bool is_folder = S_ISDIR(node->status.st_mode);
    if (g_hash_table_contains(part->present, node->path) || is_tracked(part, node->path) ||
        (!is_folder && g_hash_table_contains(part->folders, node->path)))
        return VISIT_SKIP;
    Entry folder = entry_from_status(ENTRY_FOLDER, node->path, &node->status);
    bool is_put = is_folder ? archive_put(part->archive, &folder)
                            : pack_path(part->archive, part->root, node->path);
    return is_put ? VISIT_CONTINUE : VISIT_FAIL;
}

static bool put_part(Part *part, const Layer *old, const char *name)
{
    g_autofree char *former = old ? g_build_filename(old->files, name, NULL) : NULL;
    if (former && !tree_walk(AT_FDCWD, former, NULL, remove_if_untouched, part))
        return false;
    g_autoptr(GHashTable) folders = paths_ancestors(part->present);
    part->folders = folders;
    return tree_walk(part->root, ".", NULL, put_if_absent, part);
}

static bool copy_part(const Underlay *underlay, const char *name, const char *inside,
                      GError **error)
{
    Box *box = underlay->box;
    g_autofree char *files = g_build_filename(box->layer->files, name, NULL);
    g_autoptr(Snapshot) present = snapshot_take_folder(box->sandbox, inside, underlay->wait, error);
    auto_close int root = present ? folder_open(files, error) : -1;
    auto_archive Archive archive = {.fd = -1};
    Part part = {&archive, root, inside == box->project ? underlay->tracked : NULL, present};
    return root >= 0 &&
           transfer_open(box->sandbox, GUEST_PUT, inside, NULL, underlay->wait, &archive, error) &&
           transfer_confirm(&archive, put_part(&part, underlay->old, name), error);
}

static bool copy_layer(const Underlay *underlay, GError **error)
{
    return copy_part(underlay, LAYER_PROJECT, underlay->box->project, error) &&
           copy_part(underlay, LAYER_HOME, SANDBOX_HOME, error) &&
           copy_part(underlay, LAYER_VAR_TMP, "/var/tmp", error);
}

static bool take_first_layer(Box *box, const Wait *wait, GError **error)
{
    return !box->layer || ((sandbox_machine(box->sandbox)->is_layered ||
                            copy_layer(&(Underlay){box, .wait = wait}, error)) &&
                           layer_put_under(box->layer, box->folder, error));
}

/* What a layer brings or takes away is nobody's change, and must not be kept as one. */
static bool move_baseline(Box *box, Snapshot *before, const Wait *wait, GError **error)
{
    g_autoptr(Snapshot) baseline = box_baseline(box, error);
    g_autoptr(Snapshot) after = baseline ? snapshot_take(box->sandbox, wait, error) : NULL;
    if (!after)
        return false;
    g_autoptr(GHashTable) changes = snapshot_changes(before, after);
    GHashTableIter each;
    g_hash_table_iter_init(&each, changes);
    for (void *path, *key, *entry; g_hash_table_iter_next(&each, &path, NULL);)
        if (g_hash_table_steal_extended(after, path, &key, &entry))
            g_hash_table_replace(baseline, key, entry);
        else
            g_hash_table_remove(baseline, path);
    return set_baseline(box, baseline, error);
}

static bool exchange_copies(Box *box, const BoxSpec *spec, const Wait *wait, GError **error)
{
    Git git = repo_git(spec->repo, wait);
    g_autoptr(Listing) tracked = tree_list(&git, spec->row->base_tree, NULL, error);
    g_autoptr(Listing) drafted =
        tracked ? tree_list(&git, spec->row->draft_tree, NULL, error) : NULL;
    g_autoptr(Snapshot) before = drafted ? snapshot_take(box->sandbox, wait, error) : NULL;
    if (!before)
        return false;
    listing_add_all(tracked, drafted);
    g_autoptr(Layer) old = layer_under(spec->repo, box->folder);
    return copy_layer(&(Underlay){box, old, tracked, wait}, error) &&
           move_baseline(box, before, wait, error);
}

bool box_change_layer(Box *box, const BoxSpec *spec, const Wait *wait, GError **error)
{
    if (!box->layer || layer_is_under(box->layer, box->folder))
        return true;
    return (sandbox_machine(box->sandbox)->is_layered || exchange_copies(box, spec, wait, error)) &&
           layer_put_under(box->layer, box->folder, error);
}

static bool copy_checkout(Box *box, bool will_keep, const Wait *wait, GError **error)
{
    g_autofree char *files = g_build_filename(box->checkout->layer, LAYER_PROJECT, NULL);
    auto_archive Archive archive = {.fd = -1};
    if (!transfer_open(box->sandbox, GUEST_PUT, box->project, NULL, wait, &archive, error) ||
        !transfer_confirm(&archive, pack_tree(&archive, AT_FDCWD, files, NULL), error))
        return false;
    if (!take_first_layer(box, wait, error))
        return false;
    if (!will_keep)
        return true;
    g_autoptr(Snapshot) baseline = snapshot_take(box->sandbox, wait, error);
    return baseline && set_baseline(box, baseline, error);
}

/* The checkout is shared, so the branch is put on top of it. */
static bool put_branch(Archive *archive, const WorkspaceRow *row)
{
    g_autofree char *commit = g_strconcat(row->head, "\n", NULL);
    if (!row->branch)
        return g_str_equal(row->head, row->checkout) ||
               archive_put_text(archive, ".git/HEAD", commit);
    g_autofree char *ref = g_strconcat(".git/", row->branch, NULL);
    g_autofree char *head = g_strdup_printf("ref: %s\n", row->branch);
    return archive_put_text(archive, ref, commit) && archive_put_text(archive, ".git/HEAD", head);
}

/* So is this, because the mirror's history may be deepened while the checkout lasts. */
static bool put_shallow(Archive *archive, const Repo *repo)
{
    g_autofree char *shallow = repo_shallow(repo);
    return !shallow || archive_put_text(archive, ".git/shallow", shallow);
}

bool box_move_head(Box *box, const WorkspaceRow *row, const Repo *repo, const Wait *wait,
                   GError **error)
{
    auto_archive Archive archive = {.fd = -1};
    if (!box_send_history(box, wait, error) ||
        !transfer_open(box->sandbox, GUEST_PUT, box->project, NULL, wait, &archive, error) ||
        !transfer_confirm(&archive, put_shallow(&archive, repo), error))
        return false;
    g_autoptr(GString) said =
        box_output(box,
                   STRV("git", "-C", box->project, "-c", "core.fsmonitor=false", "-c",
                        "core.hooksPath=/dev/null", "reset", "--quiet", "--mixed", row->head, "--"),
                   wait, error);
    return said != NULL;
}

/* Or `git clean` and `git stash -u` would take them for leftovers, and empty a writable mount. */
static bool put_exclusions(Archive *archive, const json_t *choices)
{
    g_autoptr(GHashTable) foreign = choices_foreign_paths(choices);
    g_autoptr(GPtrArray) paths = string_set_sorted(foreign);
    g_autoptr(GString) rules = g_string_new(NULL);
    for (guint i = 0; i < paths->len; i++) {
        g_string_append_c(rules, '/');
        for (const char *c = paths->pdata[i]; *c; c++)
            g_string_append_printf(rules, strchr("\\*?[ ", *c) ? "\\%c" : "%c",
                                   *c == '\n' ? '?' : *c);
        g_string_append_c(rules, '\n');
    }
    return !rules->len || archive_put_text(archive, ".git/info/exclude", rules->str);
}

static bool fill_project(Box *box, const WorkspaceRow *row, const Repo *repo, const Wait *wait,
                         GError **error)
{
    auto_archive Archive archive = {.fd = -1};
    bool will_keep = row->name && box->purpose == PURPOSE_WORK;
    if (!(sandbox_machine(box->sandbox)->is_layered ? take_first_layer(box, wait, error)
                                                    : copy_checkout(box, will_keep, wait, error)) ||
        !transfer_open(box->sandbox, GUEST_PUT, box->project, NULL, wait, &archive, error))
        return false;
    if (!put_branch(&archive, row) || (row->head_in_mirror && !put_shallow(&archive, repo)) ||
        !put_exclusions(&archive, box->choices))
        return transfer_confirm(&archive, false, error);
    const char *below = box->checkout->tree ? box->checkout->tree : row->checkout;
    return export_and_confirm(&archive, repo, below, row->draft_tree, error);
}

static bool fill_home(Box *box, const WorkspaceRow *row, bool has_project, const Wait *wait,
                      GError **error)
{
    GHashTable *files = sandbox_machine(box->sandbox)->home_files;
    if (!has_project && !g_hash_table_size(files))
        return true;
    auto_archive Archive archive = {.fd = -1};
    if (!transfer_open(box->sandbox, GUEST_PUT, SANDBOX_HOME, NULL, wait, &archive, error))
        return false;
    bool written =
        archive_put_text(&archive, PNPM_SETTINGS, PNPM_STORE) &&
        (!*row->excludes || archive_put_text(&archive, ".config/git/ignore", row->excludes));
    GHashTableIter each;
    g_hash_table_iter_init(&each, files);
    for (void *path, *text; written && g_hash_table_iter_next(&each, &path, &text);)
        written = archive_put_text(&archive, path, text);
    return transfer_confirm(&archive, written, error);
}

/* As the folder has it now. A link is followed, since the person named it. */
static bool include(Box *box, const WorkspaceRow *row, const char *path, const Wait *wait,
                    GError **error)
{
    g_autofree char *named = g_build_filename(row->folder, path, NULL);
    g_autofree char *real = path_real(named);
    auto_archive Archive archive = {.fd = -1};
    /* One that has gone since must not lock the person out of the rest. */
    return !real ||
           (transfer_open(box->sandbox, GUEST_PUT, box->project, NULL, wait, &archive, error) &&
            transfer_confirm(&archive, pack_tree(&archive, AT_FDCWD, real, path), error));
}

/* The folder in which the setup starts may hold none of them. */
static bool fill_inputs(Box *box, const BoxSpec *spec, const Wait *wait, GError **error)
{
    Entry folder = {ENTRY_FOLDER, 0755, .path = json_get_string(spec->environment, "folder")};
    auto_archive Archive archive = {.fd = -1};
    if (!transfer_open(box->sandbox, GUEST_PUT, box->project, NULL, wait, &archive, error))
        return false;
    return !*folder.path || archive_put(&archive, &folder)
               ? export_and_confirm(&archive, spec->repo, repo_empty_tree(spec->repo),
                                    spec->only_files, error)
               : transfer_confirm(&archive, false, error);
}

bool box_fill(Box *box, const BoxSpec *spec, const Wait *wait, GError **error)
{
    const WorkspaceRow *row = spec->row;
    const Repo *repo = spec->repo;
    if (spec->only_files)
        return fill_inputs(box, spec, wait, error) && fill_home(box, row, true, wait, error);
    g_auto(GStrv) included = json_to_bytes_list(json_object_get(box->choices, "include"));
    if (repo && !fill_project(box, row, repo, wait, error))
        return false;
    const char *uploaded = json_get_string(box->choices, CHOICE_INCLUDED);
    if (uploaded &&
        !box_write_tree(box, repo, box->project, repo_empty_tree(repo), uploaded, wait, error))
        return false;
    for (char **path = included; *row->folder && path && *path; path++)
        if (!include(box, row, *path, wait, error))
            return false;
    if (!fill_home(box, row, repo != NULL, wait, error))
        return false;
    /* After a sync the index is still the checkout's. An image without git can do without. */
    if (repo && !g_str_equal(row->head, row->checkout))
        box_move_head(box, row, repo, wait, NULL);
    return true;
}

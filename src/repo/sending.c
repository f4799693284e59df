#include "repo/sending.h"

#include <unistd.h>

#include "repo/history.h"
#include "repo/lfs.h"
#include "repo/local.h"
#include "repo/modules.h"

typedef struct {
    Courier *courier;
    const Capture *capture;
    GString *tips, *ends; /* The commits that the server has, and those where its history stops. */
    GHashTable *held;     /* The first of those, with what has been sent since. */
    GStrvBuilder *lfs_stores;
    char *pack;
} Sending;

static void sending_clear(Sending *sending)
{
    g_autoptr(GString) tips = sending->tips, ends = sending->ends;
    g_hash_table_unref(sending->held);
    g_strv_builder_unref(sending->lfs_stores);
    g_free(sending->pack);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Sending, sending_clear)

static void add_to_set(GHashTable *set, const GString *lines)
{
    char *line;
    for (gsize at = 0; (line = courier_next_line(lines, &at));)
        g_hash_table_add(set, line);
}

/* Appends those of `ids` that are commits here, each after `prefix`. */
static bool add_commits(GString *revisions, const Git *git, const GString *ids, const char *prefix,
                        GError **error)
{
    g_autoptr(GString) types =
        ids->len ? git_output(git, STRV("cat-file", "--batch-check=%(objecttype) %(objectname)"),
                              &(GitIo){.input = ids}, error)
                 : g_string_new(NULL);
    char *line;
    for (gsize at = 0; types && (line = courier_next_line(types, &at)); g_free(line))
        if (g_str_has_prefix(line, "commit "))
            g_string_append_printf(revisions, "%s%s\n", prefix, line + strlen("commit "));
    return types != NULL;
}

static GString *read_shallow(const Git *git, GError **error)
{
    g_autofree char *file = git_line(
        git, STRV("rev-parse", "--path-format=absolute", "--git-path", "shallow"), NULL, error);
    g_autofree char *text = NULL;
    if (file)
        g_file_get_contents(file, &text, NULL, NULL);
    return file ? g_string_new(text) : NULL;
}

/* A partial clone would go looking for what it is asked about, so it is cut off at `commit`. */
static bool bound_history(const Sending *sending, const Git *git, const char *commit,
                          bool is_partial, GString *revisions, GString *shallow, GError **error)
{
    if (!is_partial)
        return add_commits(revisions, git, sending->ends, "--shallow ", error) &&
               add_commits(revisions, git, sending->tips, "^", error);
    g_string_append_printf(revisions, "--shallow %s\n", commit);
    g_string_append_printf(shallow, "%s\n", commit);
    return true;
}

static bool send_history(Sending *sending, const Git *git, const char *commit, bool with_tags,
                         GError **error)
{
    if (!g_hash_table_add(sending->held, g_strdup(commit)))
        return true;
    g_autoptr(GString) revisions = g_string_new(NULL), shallow = read_shallow(git, error);
    bool is_partial;
    if (!shallow || !history_is_partial(git, &is_partial, error) ||
        !bound_history(sending, git, commit, is_partial, revisions, shallow, error))
        return false;
    g_autoptr(GString) tags =
        with_tags ? git_output(git,
                               STRV("for-each-ref", "--format=%(objectname) %(refname:strip=2)",
                                    is_partial ? "--points-at" : "--merged", commit, "refs/tags"),
                               NULL, error)
                  : g_string_new(NULL);
    if (!tags)
        return false;
    char *tag;
    for (gsize at = 0; (tag = courier_next_line(tags, &at)); g_free(tag))
        g_string_append_printf(revisions, "%.*s\n", (int)strlen(commit), tag);
    g_string_append_printf(revisions, "%s\n", commit);
    Courier *courier = sending->courier;
    return git_run(git,
                   STRV("pack-objects", "--quiet", "--revs", "--stdout", "--thin",
                        "--delta-base-offset"),
                   &(GitIo){.input = revisions, .output_file = sending->pack}, error) &&
           courier_say(courier, json_pack("{ss}", "commit", commit), error) &&
           courier_send_lines(courier, shallow, error) &&
           courier_send_lines(courier, tags, error) &&
           courier_send_file(courier, sending->pack, error);
}

static void note_lfs_store(Sending *sending, const Git *checkout)
{
    g_autofree char *store = local_lfs_store(checkout, NULL);
    if (store)
        g_strv_builder_add(sending->lfs_stores, store);
}

static bool has_commit(const Git *checkout, const char *commit)
{
    g_autofree char *git_dir = g_build_filename(checkout->work_tree, ".git", NULL);
    return access(git_dir, F_OK) == 0 &&
           git_run(checkout, STRV("cat-file", "-e", commit), NULL, NULL);
}

/* It is for the server to name those that are not here. */
static bool send_modules(Sending *sending, const Git *git, const char *tree, const Module *parent,
                         GError **error)
{
    g_autoptr(GPtrArray) modules = modules_in(git, tree, parent, error);
    for (guint i = 0; modules && i < MIN(modules->len, MODULES_MAX); i++) {
        const Module *module = modules->pdata[i];
        g_autofree char *folder = g_build_filename(sending->capture->root, module->path, NULL);
        Git checkout = {.variables = git->variables, .work_tree = folder, .wait = git->wait};
        if (!has_commit(&checkout, module->commit))
            continue;
        note_lfs_store(sending, &checkout);
        if (!send_history(sending, &checkout, module->commit, false, error) ||
            !send_modules(sending, &checkout, module->commit, module, error))
            return false;
    }
    return modules != NULL;
}

static bool send_histories(Sending *sending, bool names_more, GError **error)
{
    const Capture *capture = sending->capture;
    const Git *git = &capture->worktree->git;
    Git checkout = {.variables = git->variables, .work_tree = capture->root, .wait = git->wait};
    if (capture->head && !send_history(sending, &checkout, capture->head, true, error))
        return false;
    if (!names_more)
        return true;
    if (!git->git_dir)
        note_lfs_store(sending, &checkout);
    return (!capture->head || send_modules(sending, git, capture->head, NULL, error)) &&
           send_modules(sending, git, capture->tree, NULL, error);
}

static GString *list_uncommitted(const Capture *capture, const char *included, GError **error)
{
    g_autoptr(GString) revisions = g_string_new(NULL);
    g_string_printf(revisions, "%s\n%s\n", capture->tree, included ? included : capture->tree);
    if (capture->head)
        g_string_append_printf(revisions, "^%s^{tree}\n", capture->head);
    return git_output(&capture->worktree->git,
                      STRV("rev-list", "--objects", "--no-object-names", "--stdin"),
                      &(GitIo){.input = revisions}, error);
}

static bool send_uncommitted(Sending *sending, const char *included, GError **error)
{
    Courier *courier = sending->courier;
    g_autoptr(GString) offered = list_uncommitted(sending->capture, included, error);
    g_autoptr(GString) wanted = offered && courier_send_lines(courier, offered, error)
                                    ? courier_receive_lines(courier, true, error)
                                    : NULL;
    if (!wanted || !wanted->len)
        return wanted != NULL;
    g_autoptr(GHashTable) ours = string_set_new();
    add_to_set(ours, offered);
    char *id;
    for (gsize at = 0; (id = courier_next_line(wanted, &at));) {
        g_autofree char *asked = id;
        if (!g_hash_table_contains(ours, asked))
            return fail(error, ERROR_FORBIDDEN,
                        "the server asked for an object that is no part of this upload");
    }
    return git_run(&sending->capture->worktree->git,
                   STRV("pack-objects", "--quiet", "--stdout", "--window=0", "--no-reuse-object",
                        "--compression=3"),
                   &(GitIo){.input = wanted, .output_file = sending->pack}, error) &&
           courier_send_file(courier, sending->pack, error);
}

/* The server can learn an object's SHA-256 only from a pointer that it was sent. */
static bool send_lfs_objects(Sending *sending, GError **error)
{
    g_auto(GStrv) stores = g_strv_builder_end(sending->lfs_stores);
    g_autoptr(GString) wanted = courier_receive_lines(sending->courier, true, error);
    char *line;
    for (gsize at = 0; wanted && (line = courier_next_line(wanted, &at));) {
        g_autofree char *oid = line, *file = lfs_find_in((const char *const *)stores, oid);
        if (!courier_send_file(sending->courier, file, error))
            return false;
    }
    return wanted != NULL;
}

bool sending_send(Courier *courier, const Capture *capture, const char *included, GError **error)
{
    const Worktree *worktree = capture->worktree;
    g_auto(Sending) sending = {
        courier, capture, .held = string_set_new(), .lfs_stores = g_strv_builder_new(),
        .pack = g_build_filename(worktree->scratch->path, "sent.pack", NULL)};
    g_autofree char *captured = g_build_filename(worktree->objects, "lfs/objects", NULL);
    g_strv_builder_add(sending.lfs_stores, captured);
    bool names_more = capture->names_more || access(captured, F_OK) == 0;
    sending.tips = courier_receive_lines(courier, true, error);
    sending.ends = sending.tips ? courier_receive_lines(courier, true, error) : NULL;
    if (!sending.ends)
        return false;
    add_to_set(sending.held, sending.tips);
    return send_histories(&sending, names_more, error) &&
           courier_say(courier,
                       json_pack("{ss? ss sb}", "head", capture->head, "tree", capture->tree,
                                 "names_more", names_more),
                       error) &&
           send_uncommitted(&sending, included, error) &&
           (!names_more || send_lfs_objects(&sending, error));
}

#include "repo/intake.h"

#include "repo/lfs.h"
#include "repo/modules.h"
#include "repo/supply.h"
#include "repo/vetting.h"

#define TIPS_TOLD "--count=1000"
/* The project's, and the submodules of its commit and of its uncommitted work. */
#define HISTORIES_MAX (1 + 2 * MODULES_MAX)
#define TAGS_MAX 100000

typedef struct {
    Courier *courier;
    const Repo *repo;
    const char *scratch, *pack;
} Intake;

static bool tell_holdings(const Intake *intake, GError **error)
{
    Courier *courier = intake->courier;
    g_autoptr(GString) tips =
        git_output(&(Git){.git_dir = intake->repo->mirror, .wait = courier->wait},
                   STRV("for-each-ref", "--format=%(objectname)", "--sort=-committerdate",
                        TIPS_TOLD, MIRROR_COMMITS),
                   NULL, error);
    g_autofree char *shallow = repo_shallow(intake->repo);
    g_autoptr(GString) ends = g_string_new(shallow);
    return tips && courier_send_lines(courier, tips, error) &&
           courier_send_lines(courier, ends, error);
}

static bool set_tags(const Git *git, const GString *tags, GError **error)
{
    g_autoptr(GString) script = g_string_new(NULL);
    char *tag;
    for (gsize at = 0, count = 0; count < TAGS_MAX && (tag = courier_next_line(tags, &at));
         count++, g_free(tag)) {
        char *name = tag;
        const char *id = strsep(&name, " ");
        g_string_append_printf(script, "create refs/tags/%s%c%s%c", name ? name : "", 0, id, 0);
    }
    return !script->len ||
           git_run(git, STRV("update-ref", "-z", "--stdin"), &(GitIo){.input = script}, error);
}

/* By way of a repository of its own, so that the mirror gains nothing but sound history. */
static bool take_history(const Intake *intake, const char *commit, GError **error)
{
    Courier *courier = intake->courier;
    const Repo *repo = intake->repo;
    g_autoptr(GString) shallow = courier_receive_lines(courier, true, error);
    g_autoptr(GString) tags = shallow ? courier_receive_lines(courier, false, error) : NULL;
    g_autoptr(Scratch) quarantine = tags ? scratch_new(intake->scratch, error) : NULL;
    if (!quarantine || !courier_receive_file(courier, intake->pack, NULL, error))
        return false;
    g_autofree char *objects = g_build_filename(repo->mirror, "objects", NULL);
    g_autofree char *ends = repo_shallow(repo);
    g_string_append(shallow, ends ? ends : "");
    Git git = {.git_dir = quarantine->path, .wait = courier->wait};
    return git_create(quarantine->path, repo->format, objects, false, error) &&
           (!shallow->len || file_write_in(quarantine->path, "shallow", shallow->str, error)) &&
           vetting_index(&git, intake->pack, error) &&
           vetting_check_type(&git, commit, "commit", error) && set_tags(&git, tags, error) &&
           repo_fetch_local(repo, &(Git){.work_tree = quarantine->path, .wait = courier->wait},
                            commit, true, error);
}

/* Returns the message that follows them. */
static json_t *take_histories(const Intake *intake, GError **error)
{
    for (int count = 0; count <= HISTORIES_MAX; count++) {
        g_autoptr(json_t) message = courier_hear(intake->courier, error);
        const char *commit;
        if (!message || !courier_read_id(message, "commit", false, &commit, error))
            return NULL;
        if (!commit)
            return g_steal_pointer(&message);
        if (!take_history(intake, commit, error))
            return NULL;
    }
    fail(error, ERROR_TOO_LARGE, "there are more than %d submodules", MODULES_MAX);
    return NULL;
}

static bool take_uncommitted(const Intake *intake, GError **error)
{
    Courier *courier = intake->courier;
    Git git = repo_git(intake->repo, courier->wait);
    g_autoptr(GString) offered = courier_receive_lines(courier, true, error);
    if (!offered)
        return false;
    g_autoptr(GString) wanted = g_string_new(NULL);
    g_autoptr(GString) answers =
        offered->len ? git_output(&git, STRV("cat-file", "--batch-check=%(objectname)"),
                                  &(GitIo){.input = offered}, error)
                     : g_string_new(NULL);
    char *line;
    for (gsize at = 0; answers && (line = courier_next_line(answers, &at)); g_free(line))
        if (g_str_has_suffix(line, " missing"))
            g_string_append_printf(wanted, "%.*s\n", (int)strcspn(line, " "), line);
    return answers && courier_send_lines(courier, wanted, error) &&
           (!wanted->len || (courier_receive_file(courier, intake->pack, NULL, error) &&
                             vetting_index(&git, intake->pack, error)));
}

static bool add_lacking(GHashTable *lacking, const Repo *repo, const char *tree, const Wait *wait,
                        GError **error)
{
    g_autoptr(GHashTable) oids = lfs_list(repo, tree, wait, error);
    if (!oids)
        return false;
    GHashTableIter each;
    g_hash_table_iter_init(&each, oids);
    for (void *oid; g_hash_table_iter_next(&each, NULL, &oid);) {
        g_autofree char *file = lfs_find(repo, oid);
        if (!file)
            g_hash_table_add(lacking, g_strdup(oid));
    }
    return true;
}

static GString *list_lacking(const Intake *intake, const char *const *trees, GError **error)
{
    const Repo *repo = intake->repo;
    const Courier *courier = intake->courier;
    g_autoptr(GHashTable) lacking = string_set_new();
    for (; *trees; trees++) {
        g_autoptr(GPtrArray) modules =
            vetting_weigh(repo, *trees, courier->limit, courier->wait, error) &&
                    add_lacking(lacking, repo, *trees, courier->wait, error)
                ? modules_present(repo, *trees, courier->wait, error)
                : NULL;
        if (!modules)
            return NULL;
        for (guint i = 0; i < modules->len; i++)
            if (!add_lacking(lacking, repo, ((Module *)modules->pdata[i])->commit, courier->wait,
                             error))
                return NULL;
    }
    g_autoptr(GPtrArray) oids = string_set_sorted(lacking);
    GString *lines = g_string_new(NULL);
    for (guint i = 0; i < oids->len; i++)
        g_string_append_printf(lines, "%s\n", (char *)oids->pdata[i]);
    return lines;
}

/* From here on it goes as for a checkout, in which the submodules that came are all there are. */
static bool take_named(const Intake *intake, const char *head, const char *tree, json_t *left_out,
                       GError **error)
{
    Courier *courier = intake->courier;
    const Repo *repo = intake->repo;
    g_autofree char *store = g_build_filename(intake->scratch, "lfs", NULL);
    g_autoptr(GString) wanted = list_lacking(intake, STRV(tree, head), error);
    Supplier supplier = {
        .user = {.git_dir = repo->mirror, .work_tree = intake->scratch, .wait = courier->wait},
        .captured_lfs = store,
        .left_out = left_out};
    return wanted && courier_send_lines(courier, wanted, error) &&
           vetting_receive_lfs(courier, wanted, store, error) &&
           (!head || supply_commit(repo, &supplier, head, error)) &&
           supply_uncommitted(repo, &supplier, tree, error);
}

json_t *intake_receive(Courier *courier, const Repo *repo, GError **error)
{
    g_autoptr(Scratch) scratch = scratch_new(repo->scratch, error);
    if (!scratch)
        return NULL;
    g_autofree char *pack = g_build_filename(scratch->path, "received.pack", NULL);
    Intake intake = {courier, repo, scratch->path, pack};
    g_autoptr(json_t) left_out = json_array();
    g_autoptr(json_t) last = tell_holdings(&intake, error) ? take_histories(&intake, error) : NULL;
    const char *head, *tree;
    if (!last || !courier_read_id(last, "head", false, &head, error) ||
        !courier_read_id(last, "tree", true, &tree, error) || !take_uncommitted(&intake, error) ||
        (json_get_flag(last, "names_more") && !take_named(&intake, head, tree, left_out, error)))
        return NULL;
    return json_pack("{ss? sO}", "head", head, "left_out", left_out);
}

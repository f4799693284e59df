#include "engine/tools.h"

#include "engine/approval.h"
#include "engine/check.h"
#include "engine/choices.h"
#include "engine/draft.h"
#include "engine/preview.h"
#include "engine/receipt.h"
#include "policy/guards.h"
#include "wire/tree.h"

#define PATHS_MAX 1000
#define LEFT_OUT_TOLD 20

static char *show_environment(Work *work, const Caller *caller, const json_t *input, GError **error)
{
    g_autoptr(json_t) described = approval_review(work->turn->workspace, caller, error);
    return described ? approval_explain(described) : NULL;
}

static char *propose_environment(Work *work, const Caller *caller, const json_t *input,
                                 GError **error)
{
    g_autoptr(json_t) proposal =
        approval_propose(work->turn->workspace, caller, input, "agent", error);
    return proposal ? g_strdup_printf("Environment %.12s is proposed. It has no effect until the "
                                      "person approves it, with `paddock env approve`. You cannot.",
                                      json_get_string(proposal, "id"))
                    : NULL;
}

static char *run_tests(Work *work, const Caller *caller, const json_t *input, GError **error)
{
    g_autoptr(json_t) report =
        work_open(work, error) ? check_rehearse(work->lease, caller, error) : NULL;
    g_autofree char *steps = report ? receipt_steps(json_object_get(report, "steps")) : NULL;
    return report ? g_strdup_printf("The tests %s in the working sandbox.\n\n%s",
                                    json_get_flag(report, "passed") ? "passed" : "failed", steps)
                  : NULL;
}

static void add_left_out(GString *text, const json_t *kept)
{
    const json_t *items = json_object_get(kept, "left_out");
    for (size_t i = 0; i < MIN(json_array_size(items), LEFT_OUT_TOLD); i++)
        g_string_append_printf(text, "Not in the draft: %s (%s)\n",
                               json_get_string(json_array_get(items, i), "path"),
                               json_get_string(json_array_get(items, i), "reason"));
}

static char *verify(Work *work, const Caller *caller, const json_t *input, GError **error)
{
    Turn *turn = work->turn;
    g_autoptr(json_t) kept = work->first_files ? work_keep_so_far(work, error) : json_object();
    json_t *check = kept ? check_run(turn->workspace, caller, false, error) : NULL;
    if (!check)
        return NULL;
    json_decref(turn->check);
    turn->check = check;
    g_autofree char *receipt = receipt_markdown(check, true);
    GString *text = g_string_new(receipt);
    add_left_out(text, kept);
    return g_string_free(text, FALSE);
}

bool tools_check_policy(const Workspace *workspace, const char *tool, const char *subject,
                        GError **error)
{
    g_autoptr(WorkspaceRow) row = store_workspace(workspace->engine->store, workspace->id, error);
    g_autoptr(json_t) choices = row ? choices_of(row) : NULL;
    g_autoptr(Policy) policy = row ? policy_parse(json_object_get(choices, "policy"), error) : NULL;
    if (!policy)
        return false;
    g_autofree char *project = choices_project(choices);
    g_autofree char *folder = g_build_filename(project, row->subfolder, NULL);
    g_autoptr(json_t) input =
        json_pack("{so}", g_str_equal(tool, "Bash") ? "command" : "file_path", json_text(subject));
    const GuardRule *rule = guards_judge(policy, tool, input, folder);
    if (!rule)
        return true;
    json_t *block = guards_describe(rule, tool, input);
    fail(error, ERROR_FORBIDDEN, "%s", json_get_string(block, "text"));
    workspace_log(workspace, "policy.blocked", block);
    return false;
}

static bool check_type(const json_t *input, const char *key, json_type type, const char *what,
                       GError **error)
{
    const json_t *value = json_object_get(input, key);
    return !value || json_is_null(value) || json_typeof(value) == type ||
           fail(error, ERROR_INVALID, "`%s` must be %s", key, what);
}

/* No link is made here. The person's own client asks for one. */
static char *preview(Work *work, const Caller *caller, const json_t *input, GError **error)
{
    Workspace *workspace = work->turn->workspace;
    const char *command = json_get_string(input, "command");
    command = command && *command ? command : NULL;
    if (!check_type(input, "command", JSON_STRING, "a string", error) ||
        !check_type(input, "port", JSON_INTEGER, "a whole number", error) ||
        !tools_check_policy(workspace, "Bash", command ? command : "", error))
        return NULL;
    PreviewRequest request = {command ? STRV("sh", "-ec", command) : NULL,
                              json_get_integer(input, "port"), json_get_flag(input, "live")};
    g_autoptr(json_t) kept = work->first_files ? work_keep_so_far(work, error) : json_object();
    g_autoptr(Preview) started = kept ? preview_start(workspace, caller, &request, error) : NULL;
    if (!started || !preview_await(started, &caller->wait, error))
        return NULL;
    GString *text = g_string_new(NULL);
    g_string_printf(text,
                    "`%s` answers on port %u of the preview's own sandbox. Paddock offers the "
                    "person a link to it, which you cannot see. Give them no address. If they see "
                    "no link, they can run `paddock preview %s --link`.\n",
                    started->command, started->port, started->row->name);
    add_left_out(text, kept);
    return g_string_free(text, FALSE);
}

/* `*ret` stays NULL for the whole project. */
static bool read_paths(const Box *box, const json_t *given, GHashTable **ret, GError **error)
{
    g_auto(GStrv) list = json_to_bytes_list(given);
    if (!list || !*list || g_strv_length(list) > PATHS_MAX)
        return fail(error, ERROR_INVALID, "`paths` must be a list of 1 to %d paths", PATHS_MAX);
    g_autoptr(GHashTable) paths = string_set_new();
    for (char **each = list; *each; each++) {
        g_autofree char *inside = g_canonicalize_filename(*each, box->directory);
        if (!path_is_within(inside, box->project))
            return fail(error, ERROR_INVALID, "%s is outside the project", *each);
        const char *path = inside + strlen(box->project);
        if (*path && !path_is_plain(path + 1))
            return fail(error, ERROR_INVALID, "a path is too long");
        g_hash_table_add(paths, g_strdup(path + (*path == '/')));
    }
    if (!g_hash_table_contains(paths, ""))
        *ret = g_steal_pointer(&paths);
    return true;
}

/* With no path it is the turn's own changes, and never what a person has left unkept. */
static char *keep(Work *work, const Caller *caller, const json_t *input, GError **error)
{
    const json_t *given = json_object_get(input, "paths");
    g_autoptr(GHashTable) named = NULL;
    bool is_given =
        given && !json_is_null(given) && !(json_is_array(given) && !json_array_size(given));
    if (!work_open(work, error) ||
        (is_given && !read_paths(work->lease->box, given, &named, error)))
        return NULL;
    Selection selection =
        named ? (Selection){.named = named} : (Selection){work->first_files, work->first_draft};
    g_autoptr(json_t) kept = work_keep(work, &selection, error);
    if (!kept)
        return NULL;
    GString *text = g_string_new(NULL);
    g_string_printf(text, "Files kept: %lld\n", json_get_integer(kept, "kept"));
    add_left_out(text, kept);
    return g_string_free(text, FALSE);
}

static char *draft_now(const Workspace *workspace, GError **error)
{
    g_autoptr(WorkspaceRow) row = store_workspace(workspace->engine->store, workspace->id, error);
    return row ? g_strdup(row->draft_tree) : NULL;
}

/* What it has just changed is not in the draft yet, and could not be taken out of it. */
static char *drop(Work *work, const Caller *caller, const json_t *input, GError **error)
{
    const Workspace *workspace = work->turn->workspace;
    g_autoptr(GHashTable) named = NULL;
    if (!work_open(work, error) ||
        !read_paths(work->lease->box, json_object_get(input, "paths"), &named, error))
        return NULL;
    g_autoptr(json_t) kept = work_keep_so_far(work, error);
    g_autoptr(json_t) dropped = kept ? draft_drop(work->lease, named, &wait_forever, error) : NULL;
    g_autofree char *draft = dropped ? draft_now(workspace, error) : NULL;
    return draft && work_credit(work, json_get_string(kept, "tree"), draft, error)
               ? g_strdup_printf("Files put back as the base has them: %zu\n",
                                 json_array_size(dropped))
               : NULL;
}

#define NOTHING "{\"type\": \"object\", \"properties\": {}}"
#define TEXT "{\"type\": \"string\"}"
#define LIST(name, description)                                                                    \
    "\"" name "\": {\"type\": \"array\", \"items\": " TEXT ", \"description\": \"" description "\"}"

/* clang-format off */
const Tool workspace_tools[] = {
    {"environment_show",
     "Shows the project's approved environment, which is its setup and check commands, and any that "
     "is proposed.",
     NOTHING, show_environment},
    {"environment_propose",
     "Proposes the project's setup and check commands. Nothing runs until the person approves them.",
     "{\"type\": \"object\", \"required\": [\"checks\"], \"properties\": {"
     LIST("checks", "Shell commands that compile and test the project, in order") ","
     LIST("setup", "Shell commands that only install its dependencies") ","
     LIST("inputs", "Patterns for the only files that the setup needs. Leave out if unsure") ","
     LIST("hosts", "Hosts that are needed beyond the package registries") ","
     LIST("variables", "NAME=VALUE") ","
     "\"timeout\": {\"type\": \"integer\", \"description\": \"Seconds for each check\"},"
     "\"services\": {\"type\": \"array\", \"description\": \"Started in each sandbox, with their "
     "data in /tmp. `ready` is a command that succeeds once it is up\", \"items\": {\"type\": "
     "\"object\", \"required\": [\"name\", \"command\", \"ready\"], \"properties\": {\"name\": " TEXT
     ", \"command\": " TEXT ", \"ready\": " TEXT "}}},"
     "\"reasons\": {\"type\": \"object\", \"additionalProperties\": " TEXT ", \"description\": "
     "\"For each command, why it is needed\"}}}",
     propose_environment},
    {"run_tests",
     "Runs the project's approved checks here, on the files as they are. Use it when asked to run "
     "the tests.",
     NOTHING, run_tests},
    {"verify",
     "Runs the approved checks in a clean sandbox that has only the draft: your changes, less ignored "
     "and unkept files. Only this counts as proof.",
     NOTHING, verify},
    {"preview",
     "Shows the person the web app. Use it when asked to show, open or preview it, since they cannot "
     "reach a server that you start yourself. It runs in a new sandbox that has only the draft and "
     "the approved setup, and this returns once it answers.",
     "{\"type\": \"object\", \"properties\": {"
     "\"command\": {\"type\": \"string\", \"description\": \"Installs whatever is lacking, and runs "
     "the server in the foreground. Leave out to have both worked out from the project\"},"
     "\"port\": {\"type\": \"integer\", \"description\": \"Only if it opens several\"},"
     "\"live\": {\"type\": \"boolean\", \"description\": \"Keep its files in step with the draft\"}}}",
     preview},
    {"keep",
     "Adds files to the draft, which is what the person reviews. With no paths, all that has changed "
     "in this turn but ignored files and build output. Naming such a file keeps it.",
     "{\"type\": \"object\", \"properties\": {" LIST("paths", "Files or folders") "}}", keep},
    {"drop",
     "Takes changes out of the draft, and puts those files back as the base has them.",
     "{\"type\": \"object\", \"required\": [\"paths\"], \"properties\": {"
     LIST("paths", "Files or folders") "}}", drop},
    {0},
};
/* clang-format on */

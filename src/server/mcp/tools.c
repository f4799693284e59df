#include "server/mcp/tools.h"

#include "base/string_sets.h"
#include "server/mcp/answers.h"

static bool has_id(const json_t *workspaces, const char *id)
{
    for (size_t i = 0; i < json_array_size(workspaces); i++)
        if (json_has_string(json_array_get(workspaces, i), "workspace_id", id))
            return true;
    return false;
}

/* Of the records, only those from before the question can be judged by its answer. */
static json_t *list_covered(const Mandate *mandate, McpCall *call, GError **error)
{
    g_autoptr(json_t) made = mandate_made(mandate);
    g_auto(Request) request = {mandate->client, call, "workspace.list"};
    if (!request_send(&request, error))
        return NULL;
    const char *name;
    json_t *id, *covered = json_array();
    json_object_foreach (made, name, id) {
        g_autoptr(json_t) record = json_pack("{ss sO}", "workspace_name", name, "workspace_id", id);
        if (!has_id(request.result, json_string_value(id)))
            mandate_forget(mandate, record);
    }
    for (size_t i = 0; i < json_array_size(request.result); i++)
        if (mandate_covers(mandate, json_array_get(request.result, i)))
            json_array_append(covered, json_array_get(request.result, i));
    return covered;
}

static json_t *list(Mandate *mandate, Request *request, GError **error)
{
    request->result = list_covered(mandate, request->call, error);
    return request->result ? answer_workspaces(request, error) : NULL;
}

static bool reserve(Mandate *mandate, McpCall *call, GError **error)
{
    if (mandate_reserve(mandate))
        return true;
    g_autoptr(json_t) left = list_covered(mandate, call, error);
    return left && (mandate_reserve(mandate) ||
                    fail(error, ERROR_TOO_MANY,
                         "you may have %d workspaces. Remove one first, or go on in it",
                         MANDATE_WORKSPACES_MAX));
}

/* The person's word comes last: "empty": false must not undo --empty, and capture their folder.
 * And a mount is judged against the project: without one, a writable mount that holds its .git
 * would pass. */
static void add_grants(const Mandate *mandate, json_t *params)
{
    bool leaves_project =
        json_get_flag(params, "empty") && !json_get_flag(mandate->grants, "empty");
    json_object_update_new(params, json_deep_copy(mandate->grants));
    for (const char *const *name =
             STRV("repo", "base", "branch", "depth", "include", "mount", "setup", "check");
         leaves_project && *name; name++)
        json_object_del(params, *name);
}

/* For a remote's branch the engine gives back the workspace that there is, whoever made it. */
static bool adopt(const Mandate *mandate, const json_t *workspace, GError **error)
{
    if (!json_get_flag(workspace, "pooled"))
        return mandate_record(mandate, workspace, error);
    return mandate_covers(mandate, workspace) ||
           fail(error, ERROR_FORBIDDEN,
                "the person has a workspace on that branch already. They can lend it to you by "
                "starting this server as `paddock mcp --workspace %s`",
                json_get_string(workspace, "workspace_name"));
}

static json_t *create(Mandate *mandate, Request *request, GError **error)
{
    if (!reserve(mandate, request->call, error))
        return NULL;
    add_grants(mandate, request->params);
    /* One whose setup failed would otherwise stay, unrecorded and so beyond any limit. */
    json_object_set_new(request->params, "or_nothing", json_true());
    bool is_made = request_send(request, error) && adopt(mandate, request->result, error);
    mandate_release(mandate);
    if (is_made)
        mandate_note_use(mandate, json_object_get(request->result, "workspace_id"));
    return is_made ? answer_status(request, error) : NULL;
}

/* One that is lent has the person's sessions and unkept files, and may push when it is removed. */
static json_t *remove_own(Mandate *mandate, Request *request, GError **error)
{
    const char *lent = mandate_lent_name(mandate, json_object_get(request->params, "workspace"));
    if (lent) {
        fail(error, ERROR_FORBIDDEN,
             "%1$s is only lent to you. The person can remove it with `paddock rm %1$s`", lent);
        return NULL;
    }
    if (!request_send(request, error))
        return NULL;
    mandate_forget(mandate, request->result);
    return mcp_result("It is removed.", NULL);
}

static json_t *run(Mandate *mandate, Request *request, GError **error)
{
    json_t *command = json_object_get(request->call->arguments, "command");
    json_object_update_new(request->params,
                           json_pack("{s[O] sb}", "argv", command, "merge_output", true));
    return request_send(request, error) ? answer_command(request, error) : NULL;
}

static json_t *write_file(Mandate *mandate, Request *request, GError **error)
{
    json_object_update_missing_new(request->params, json_pack("{sb}", "keep", true));
    return request_send(request, error) ? answer_written(request, error) : NULL;
}

static json_t *diff(Mandate *mandate, Request *request, GError **error)
{
    json_object_set_new(request->params, "text_only", json_true());
    return request_send(request, error) ? answer_patch(request, error) : NULL;
}

static const Param command = {"command", PARAM_TEXT, .is_required = true};
static const Param offset = {"offset", PARAM_COUNT}, limit = {"limit", PARAM_COUNT};

/* clang-format off */
#define PATH "In the sandbox: absolute, or from where commands start"
#define OFFSET {"offset", "The first line to show, counting from 1", &offset}

const OfferedTool offered_tools[] = {
    {"create_workspace", "workspace.create", "Create a workspace",
     "Makes a workspace: a Linux sandbox with its own copy of the person's project as it is now, and "
     "an empty draft. Nothing done there changes the person's files until they run `paddock apply NAME`.",
     {{"name", "A short name for the task, such as fix-parser. Leave out to have one made up"},
      {"empty", "Start with no files, mounts or checks, for work that is not about the project"}},
     .perform = create},
    {"list_workspaces", "workspace.list", "List workspaces",
     "Lists the workspaces that you can use, including those from earlier conversations.",
     .perform = list},
    {"workspace_status", "workspace.get", "Describe a workspace",
     "Shows a workspace's state, the files in its draft, its approved checks with their latest "
     "result, and the hosts that it may reach.",
     .answer = answer_status},
    {"remove_workspace", "workspace.remove", "Remove a workspace",
     "Removes a workspace that you made, with its files and processes. It is refused while the draft "
     "has changes that the person has not taken.",
     .perform = remove_own, .is_destructive = true},

    {"run_command", "exec", "Run a command in a sandbox",
     "Runs a bash command in the workspace's sandbox, with no input, and gives its exit status and the "
     "start and end of its output. Each starts in the project with a new shell. Files last, and so do "
     "processes left in the background, whose later output is lost unless it goes to a file. Only "
     "package registries and allowed hosts can be reached.",
     {{"command", "It may have several lines", &command},
      {"timeout", "Seconds until it is killed. Usually 300, and 600 at most"},
      {"keep", "Add the files that it changes to the draft. Set this when it edits the project"}},
     .perform = run, .is_destructive = true, .is_open_world = true},
    {"read_file", "file.read", "Read a file in a sandbox",
     "Reads a text file in the workspace's sandbox. A long one comes in parts.",
     {{"path", PATH}, OFFSET, {"limit", "The most lines to show", &limit}},
     answer_file},
    {"write_file", "file.write", "Write a file in a sandbox",
     "Creates or replaces a whole file in the workspace's sandbox, with any folders that it needs. A "
     "file of the project joins the draft, unless it is ignored or is build output.",
     {{"path", PATH},
      {"content", "Its text"},
      {"content_b64", "Its bytes as base64, in place of content"},
      {"keep", "False leaves it out of the draft, as for a scratch file"}},
     .perform = write_file, .is_destructive = true},
    {"list_files", "file.list", "List a folder in a sandbox",
     "Lists one folder in the workspace's sandbox, with each entry's type and size.",
     {{"path", PATH ". Leave out for the project"}},
     answer_folder},

    {"keep", "draft.keep", "Keep changes in the draft",
     "Adds changes in the sandbox to the draft, which is what is checked and what the person reviews. "
     "With no paths it takes all but ignored files and build output. Naming such a file keeps it.",
     {{"paths", "Files or folders, from the top of the project"}},
     answer_kept},
    {"drop", "draft.drop", "Drop changes from the draft",
     "Takes changes out of the draft, and puts those files back in the sandbox as they first were. This "
     "cannot be undone, so ask before you drop what you did not write.",
     {{"paths", "Files or folders, from the top of the project"}},
     answer_dropped, .is_destructive = true},
    {"diff", "draft.diff", "Show the draft",
     "Shows the draft as a patch. Changes that were not kept are not in it. A long one comes in parts.",
     {OFFSET},
     .perform = diff},

    {"verify", "check.run", "Check the draft",
     "Runs the checks that the person has approved, in a clean sandbox that has only the draft. Keep "
     "your changes first. Only this counts as proof that the tests pass.",
     .answer = answer_check, .is_open_world = true},
    {"propose_checks", "environment.set", "Propose checks",
     "Proposes how the project is set up and tested, for when verify has no checks or the wrong ones. "
     "Nothing changes until the person approves.",
     {{"check", "Shell commands that compile and test the project, in order"},
      {"setup", "Shell commands that only install its dependencies"},
      {"input", "Patterns for the only files that the setup needs. Leave out if unsure"},
      {"host", "Hosts that are needed beyond the package registries"},
      {"timeout", "Seconds for each check"}},
     answer_proposal},
    {0},
};
/* clang-format on */

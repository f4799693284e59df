#include "cli/invocation.h"
#include "cli/summary.h"
#include "cli/watch.h"

static void print_pull_request(const json_t *request)
{
    if (json_get_string(request, "problem"))
        print_line(stdout, YELLOW, "No pull request was opened: %s", field(request, "problem"));
    if (json_get_string(request, "url"))
        print_line(stdout, PLAIN, "%s %s",
                   json_get_flag(request, "opened") ? "Pull request:" : "Open a pull request at",
                   field(request, "url"));
}

static void print_pushed(const json_t *result)
{
    const json_t *push = json_object_get(result, "push");
    if (json_get_flag(push, "pushed"))
        print_line(stdout, PLAIN, "Pushed %.12s to %s at %s", field(push, "commit"),
                   field(push, "branch"), field(push, "remote"));
    else if (json_get_string(push, "commit"))
        print_line(stdout, PLAIN, "Nothing to push: %s has this draft already.",
                   field(push, "branch"));
    else
        puts("Nothing to push: the draft has no changes.");
    print_pull_request(json_object_get(push, "pull_request"));
    print_missing_work(stdout, json_object_get(result, "workspace"));
}

int run_push(Invocation *invocation, GError **error)
{
    return invocation_report(invocation, "draft.push", print_pushed, error);
}

static void print_synced(const json_t *result)
{
    const json_t *sync = json_object_get(result, "sync");
    const json_t *status = json_object_get(result, "workspace");
    const char *name = field(status, "workspace_name");
    if (json_get_string(sync, "merged_commit"))
        print_line(stdout, PLAIN, "Took in the new commits on its branch, up to %.12s.",
                   field(sync, "merged_commit"));
    if (!json_has_string(sync, "previous_commit", field(sync, "commit")))
        print_line(stdout, PLAIN, "Moved %s onto %.12s.", name, field(sync, "commit"));
    if (!json_get_flag(sync, "moved"))
        print_line(stdout, PLAIN, "%s is up to date.", name);
    print_left_out(stdout, sync);
    print_draft(status);
    if (!json_array_size(json_object_get(sync, "unresolved")))
        return;
    g_autofree char *paths = joined(json_object_get(sync, "unresolved"));
    print_line(stdout, YELLOW, "Conflicts in: %s", paths);
    print_line(stdout, PLAIN, "Resolve them in `paddock shell %1$s`, then run `paddock keep %1$s`.",
               name);
}

int run_sync(Invocation *invocation, GError **error)
{
    if (!invocation_take_workspace(invocation, error))
        return EXIT_FAILURE;
    int status;
    g_autoptr(json_t) result = watch_turn(invocation, "workspace.sync", &status, error);
    invocation_print(invocation, result, print_synced);
    /* As with `git merge`, a script must not go on to push. */
    bool has_conflicts =
        json_array_size(json_object_get(json_object_get(result, "sync"), "unresolved"));
    return has_conflicts && status == EXIT_SUCCESS ? EXIT_FAILURE : status;
}

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cli/invocation.h"
#include "cli/summary.h"
#include "client/call.h"

#define MOVED_ON_SHOWN 12

static Style style_of_line(const char *line, bool *in_hunk)
{
    if (g_str_has_prefix(line, "diff --git "))
        *in_hunk = false;
    if (g_str_has_prefix(line, "@@ ")) {
        *in_hunk = true;
        return CYAN;
    }
    if (!*in_hunk)
        return BOLD;
    if (*line == '+')
        return GREEN;
    return *line == '-' ? RED : PLAIN;
}

/* Exact for a program. For a person, in colour, with control codes spelled out, and without the
 * screenfuls that encode a binary file. */
static void print_patch(FILE *patch, GString *collected)
{
    bool is_terminal = isatty(STDOUT_FILENO), in_hunk = false, in_binary = false;
    g_autofree char *line = NULL;
    size_t capacity = 0;
    for (ssize_t size; (size = getline(&line, &capacity, patch)) > 0;) {
        in_binary &= !g_str_has_prefix(line, "diff --git ");
        if (collected) {
            g_string_append_len(collected, line, size);
        } else if (!is_terminal) {
            fwrite(line, 1, (size_t)size, stdout);
        } else if (!in_binary) {
            g_autoptr(GString) shown = g_string_new(NULL);
            append_printable(shown, line, (size_t)size - (line[size - 1] == '\n'), "\t");
            print_line(stdout, style_of_line(line, &in_hunk), "%s", shown->str);
            in_binary = g_str_equal(line, "GIT binary patch\n");
        }
    }
}

static bool on_patch(void *collected, ClientCall *call, int *fds, size_t count, GError **error)
{
    FILE *patch = fcntl(fds[0], F_SETFL, 0) == 0 ? fdopen(fds[0], "r") : NULL;
    if (!patch)
        return fail_errno(error, "cannot read the patch");
    fds[0] = -1;
    print_patch(patch, collected);
    fclose(patch);
    return true;
}

int run_diff(Invocation *invocation, GError **error)
{
    g_autoptr(GString) patch = g_string_new(NULL);
    CallHooks hooks = {.on_streams = on_patch, .data = invocation->wants_json ? patch : NULL};
    g_autoptr(json_t) status =
        invocation_take_workspace(invocation, error)
            ? client_call(invocation->client, "draft.diff", invocation->params, &hooks, error)
            : NULL;
    json_t *draft = json_object_get(status, "draft");
    if (!draft)
        return EXIT_FAILURE;
    if (invocation->wants_json) {
        json_object_set_new(draft, "patch", json_text_sized(patch->str, patch->len));
        print_json(draft);
        return EXIT_SUCCESS;
    }
    fflush(stdout);
    print_host_warning(stderr, json_object_get(draft, "files"));
    if (!json_array_size(json_object_get(draft, "files")) && isatty(STDERR_FILENO))
        fputs("The draft has no changes.\n", stderr);
    print_missing_work(stderr, status);
    return EXIT_SUCCESS;
}

/* In `keep a b`, a is the workspace if there is one of that name, or if the folder has none of its
 * own to stand in. A file called "c" is not taken for the start of an id. */
static bool begins_with_workspace(const Invocation *invocation, GError **cause)
{
    const char *first = invocation->arguments->pdata[0];
    g_autoptr(json_t) named = client_get_workspace(invocation->client, first, cause);
    if (named && (json_has_string(named, "workspace_name", first) || access(first, F_OK) < 0))
        return true;
    g_autoptr(json_t) only = client_get_workspace(invocation->client, NULL, NULL);
    return !only && access(first, F_OK) < 0 && !strchr(first, '/');
}

static bool take_paths(Invocation *invocation, GError **error)
{
    GPtrArray *arguments = invocation->arguments;
    g_autoptr(GError) cause = NULL;
    bool is_named = arguments->len && begins_with_workspace(invocation, &cause);
    /* Or a workspace that could not be looked up would pass for a path in another. */
    if (error_is(cause, ERROR_FAILED) || error_is(cause, ERROR_NO_SPACE))
        return fail_with(error, &cause);
    if (is_named && !invocation_take_workspace(invocation, error))
        return false;
    json_t *paths = arguments->len ? json_array() : NULL;
    while (arguments->len)
        json_array_append_new(paths, json_bytes(g_ptr_array_remove_index(arguments, 0)));
    json_object_set_new(invocation->params, "paths", paths);
    return true;
}

static void print_kept(const json_t *result)
{
    const json_t *kept = json_object_get(result, "kept");
    json_int_t count = json_get_integer(kept, "kept");
    printf("Kept %lld file%s.\n", count, plural(count));
    print_left_out(stdout, kept);
    print_draft(json_object_get(result, "workspace"));
}

int run_keep(Invocation *invocation, GError **error)
{
    return take_paths(invocation, error)
               ? invocation_report(invocation, "draft.keep", print_kept, error)
               : EXIT_FAILURE;
}

static void print_dropped(const json_t *result)
{
    json_int_t count = (json_int_t)json_array_size(json_object_get(result, "dropped"));
    printf("Dropped %lld file%s.\n", count, plural(count));
    print_draft(json_object_get(result, "workspace"));
}

int run_drop(Invocation *invocation, GError **error)
{
    if (!take_paths(invocation, error))
        return EXIT_FAILURE;
    if (json_object_get(invocation->params, "paths"))
        return invocation_report(invocation, "draft.drop", print_dropped, error);
    return fail(error, ERROR_INVALID, "say what to drop. Usage: paddock drop %s",
                invocation->command->usage);
}

static void print_moved_on(const json_t *result)
{
    const json_t *paths = json_object_get(result, "moved_on");
    json_int_t count = json_get_integer(result, "moved_on_count");
    if (!count)
        return;
    print_line(stdout, YELLOW,
               "Your folder has moved on from what was checked, so the check does not cover:");
    for (size_t i = 0; i < MIN(json_array_size(paths), MOVED_ON_SHOWN); i++)
        print_line(stdout, PLAIN, "  %s", json_string_value(json_array_get(paths, i)));
    if (count > MOVED_ON_SHOWN)
        printf("  and %lld more\n", count - MOVED_ON_SHOWN);
}

static void print_applied(const json_t *result)
{
    const json_t *status = json_object_get(result, "workspace");
    const json_t *files = json_object_get(result, "files");
    json_int_t count = (json_int_t)json_array_size(files);
    if (count)
        print_line(stdout, PLAIN, "Applied %lld file%s to %s.", count, plural(count),
                   field(status, "folder"));
    else if (json_has_string(status, "draft_state", "empty"))
        puts("Nothing to apply: the draft has no changes.");
    else
        puts("Nothing to apply: your folder has had these changes already.");
    print_files(files);
    print_host_warning(stdout, files);
    print_moved_on(result);
    print_missing_work(stdout, status);
}

int run_apply(Invocation *invocation, GError **error)
{
    g_auto(Login) login = {0};
    if (json_object_get(invocation->params, "into") &&
        login_find(invocation->client->state_folder, &login, NULL) && !login.url)
        return fail(error, ERROR_INVALID,
                    "--into is for a workspace on a server. Here, use `paddock diff | git apply`");
    return invocation_report(invocation, "draft.apply", print_applied, error);
}

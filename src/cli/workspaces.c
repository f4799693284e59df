#include <string.h>

#include "base/limits.h"
#include "base/settings.h"
#include "cli/options.h"
#include "cli/requests.h"
#include "cli/summary.h"
#include "cli/transcript.h"
#include "cli/verdict.h"
#include "client/call.h"

int run_new(Invocation *invocation, GError **error)
{
    g_autoptr(json_t) status =
        client_call(invocation->client, "workspace.create", invocation->params,
                    &(CallHooks){.on_event = print_if_delayed, .on_slow = print_preparing}, error);
    if (!status)
        return EXIT_FAILURE;
    if (invocation->wants_json) {
        print_json(status);
    } else {
        print_left_out(stderr, status);
        print_line(stdout, PLAIN, "%s", field(status, "workspace_name"));
    }
    return EXIT_SUCCESS;
}

static int widest(const json_t *list, const char *key, const char *title)
{
    int width = (int)strlen(title);
    for (size_t i = 0; i < json_array_size(list); i++)
        width = MAX(width, (int)strlen(field(json_array_get(list, i), key)));
    return width;
}

/* Of five agents, a person wants to know which needs them. */
static char *activity_of(const json_t *summary)
{
    json_int_t position = json_get_integer(json_object_get(summary, "queue"), "position");
    if (json_array_size(json_object_get(summary, "waiting")))
        return g_strdup("waiting");
    if (position)
        return g_strdup_printf("queue:%lld", position);
    return g_strdup(json_get_flag(summary, "working") ? "working" : field(summary, "state"));
}

static void print_list(const json_t *list)
{
    if (!json_array_size(list)) {
        fputs("There are no workspaces. `paddock agent` and `paddock new` make them.\n", stderr);
        return;
    }
    int name_width = widest(list, "workspace_name", "NAME"),
        branch_width = widest(list, "branch", "BRANCH");
    print_line(stdout, BOLD, "%-*s  %-8s  %-8s  %-7s  %-12s  %6s  %4s  %-*s  %s", name_width,
               "NAME", "ID", "STATE", "DRAFT", "CHECK", "DISK", "AGE", branch_width, "BRANCH",
               "PROJECT");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *row = json_array_get(list, i);
        g_autofree char *age = age_of(field(row, "created_at")), *activity = activity_of(row);
        g_autofree char *disk = size_text((guint64)json_get_integer(row, "disk_bytes"));
        const char *project = *field(row, "folder") ? field(row, "folder") : field(row, "remote");
        print_line(stdout, PLAIN, "%-*s  %.8s  %-8s  %-7s  %-12s  %6s  %4s  %-*s  %s", name_width,
                   field(row, "workspace_name"), field(row, "workspace_id"), activity,
                   field(row, "draft_state"),
                   *field(row, "check_result") ? field(row, "check_result") : "-", disk, age,
                   branch_width, *field(row, "branch") ? field(row, "branch") : "-",
                   *project ? project : "-");
    }
}

int run_ls(Invocation *invocation, GError **error)
{
    return invocation_report(invocation, "workspace.list", print_list, error);
}

#define print_fact(label, ...)                                                                     \
    (print_styled(stdout, BOLD, "%-12s", label), print_line(stdout, PLAIN, __VA_ARGS__))

static void print_items(const char *label, const json_t *list, const char *suffix)
{
    g_autofree char *items = joined(list);
    if (*items)
        print_fact(label, "%s%s", items, suffix);
}

static void print_bounds(const json_t *status)
{
    const json_t *network = json_object_get(status, "network"),
                 *limits = json_object_get(status, "limits");
    g_autofree char *presets = joined(json_object_get(network, "presets"));
    g_autofree char *limit_text = limits_text(limits);
    if (!json_has_string(status, "image", HOST_IMAGE))
        print_fact("Image:", "%s", field(status, "image"));
    print_fact("Network:", "the model gateway%s%s%s",
               json_get_string(status, "own_login") ? ", your login's vendor" : "",
               *presets ? ", " : "", presets);
    if (json_has_string(network, "egress", "unenforced"))
        print_fact("Egress:", "unenforced: nothing is shown to keep it from other hosts");
    print_items("Allowed:", json_object_get(network, "allow"), "");
    print_items("Allowed:", json_object_get(network, "image_mirrors"), " (by the image)");
    print_items("Services:", json_object_get(network, "services"), "");
    print_fact("Limits:", "%s", limit_text);
    g_autofree char *policy = json_to_line(json_object_get(status, "policy"));
    if (json_is_object(json_object_get(status, "policy")))
        print_fact("Policy:", "%s", policy);
}

static void print_put_inside(const json_t *status)
{
    print_items("Put inside:", json_object_get(status, "env"), " (by --env)");
    print_items("Put inside:", json_object_get(status, "includes"), " (by --include)");
    if (json_get_string(status, "own_login"))
        print_fact("Put inside:",
                   "a credential: your own login for %s (by --own-login). Its use is unmetered",
                   field(status, "own_login"));
    const json_t *mounts = json_object_get(status, "mounts");
    for (size_t i = 0; i < json_array_size(mounts); i++) {
        const json_t *mount = json_array_get(mounts, i);
        g_autofree char *source = json_to_bytes(json_object_get(mount, "source"));
        g_autofree char *target = json_to_bytes(json_object_get(mount, "target"));
        print_fact("Put inside:", "%s at %s, %s (by --mount)", source, target,
                   json_get_flag(mount, "writable") ? "writable" : "read-only");
    }
}

static void print_sessions(const json_t *sessions)
{
    for (size_t i = 0; i < json_array_size(sessions); i++) {
        const json_t *session = json_array_get(sessions, i);
        json_int_t turns = json_get_integer(session, "turns"),
                   queued = json_get_integer(session, "queued");
        g_autoptr(GString) more = g_string_new(NULL);
        if (json_get_flag(session, "running"))
            g_string_append(more, json_get_flag(session, "terminal") ? ", in its own terminal"
                                                                     : ", at work now");
        if (queued)
            g_string_append_printf(more, ", %lld queued", queued);
        print_fact("Session:", "%.8s, %s%s%s, %lld turn%s%s", field(session, "session_id"),
                   field(session, "harness"), *field(session, "model") ? " with " : "",
                   field(session, "model"), turns, plural(turns), more->str);
    }
}

static void print_usage(const json_t *status)
{
    const json_t *usage = json_object_get(status, "usage"),
                 *budget = json_object_get(status, "budget_usd");
    json_int_t calls = json_get_integer(usage, "calls");
    json_int_t cached = json_get_integer(usage, "cache_read_input_tokens");
    if (calls)
        print_fact(
            "Model use:", "%lld call%s, %lld tokens in (%lld from the cache), %lld out, %s$%.4f",
            calls, plural(calls),
            json_get_integer(usage, "input_tokens") +
                json_get_integer(usage, "cache_creation_input_tokens") + cached,
            cached, json_get_integer(usage, "output_tokens"),
            json_get_flag(usage, "estimated") ? "about " : "",
            json_number_value(json_object_get(usage, "cost_usd")));
    if (json_is_number(budget))
        print_fact("Budget:", "$%g", json_number_value(budget));
}

static void print_project(const json_t *status)
{
    const char *branch = field(status, "branch"), *base = field(status, "base_branch");
    if (json_get_string(status, "folder"))
        print_fact("Folder:", "%s", field(status, "folder"));
    if (json_get_string(status, "remote"))
        print_fact("Remote:", "%s", field(status, "remote"));
    if (*base && *branch && !g_str_equal(base, branch))
        print_fact("Branch:", "%s", field(status, "push_branch"));
    base = *base ? base : branch;
    if (json_get_string(status, "base_commit"))
        print_fact("Base:", "%.12s%s%s", field(status, "base_commit"), *base ? " on " : "", base);
    print_items("Conflicts:", json_object_get(status, "conflicts"), " (marked by the last sync)");
}

static void print_environment(const json_t *environment)
{
    const json_t *approved = json_object_get(environment, "approved"),
                 *proposed = json_object_get(environment, "proposed");
    print_items("Checks:", json_object_get(approved, "checks"), "");
    print_items("Proposed:", json_object_get(proposed, "checks"),
                " (awaits `paddock env approve`)");
}

static void print_status(const json_t *status)
{
    print_fact("Workspace:", "%s (%s)", field(status, "workspace_name"),
               field(status, "workspace_id"));
    print_fact("State:", "%s%s, %s provider%s%s", field(status, "state"),
               json_has_string(status, "sandbox", "frozen") ? " with its processes frozen" : "",
               field(status, "provider"),
               json_get_flag(status, "per_message") ? ", a sandbox for each message" : "",
               json_get_flag(status, "push_on_exit") ? ", pushed on exit" : "");
    if (json_get_string(status, "error_message"))
        print_fact("Error:", "%s", field(status, "error_message"));
    if (json_is_object(json_object_get(status, "queue")))
        print_fact("Queued:", "%s", field(json_object_get(status, "queue"), "text"));
    print_project(status);
    print_sessions(json_object_get(status, "sessions"));
    print_usage(status);
    print_bounds(status);
    print_put_inside(status);
    print_environment(json_object_get(status, "environment"));
    print_draft(status);
    print_check(json_object_get(status, "check"));
    if (json_get_flag(status, "checking"))
        puts("A check is running.");
    print_waiting(status);
}

int run_status(Invocation *invocation, GError **error)
{
    return invocation_report(invocation, "workspace.get", print_status, error);
}

static void print_allowed(const json_t *result)
{
    print_line(stdout, PLAIN, "%s can now reach %s.",
               field(json_object_get(result, "workspace"), "workspace_name"),
               field(result, "allowed"));
}

int run_allow(Invocation *invocation, GError **error)
{
    const char *host =
        g_ptr_array_remove_index(invocation->arguments, invocation->arguments->len - 1);
    return invocation_set_text(invocation, "host", host, error)
               ? invocation_report(invocation, "workspace.allow", print_allowed, error)
               : EXIT_USAGE;
}

static bool on_event(void *transcript, const json_t *event, GError **error)
{
    if (transcript)
        transcript_print(transcript, event);
    else
        print_json(event);
    return true;
}

int run_events(Invocation *invocation, GError **error)
{
    Transcript transcript = {.is_history = true};
    CallHooks hooks = {.on_event = on_event, .data = invocation->wants_json ? NULL : &transcript};
    if (invocation_take_workspace(invocation, error))
        json_decref(
            client_call(invocation->client, "workspace.events", invocation->params, &hooks, error));
    transcript_finish(&transcript);
    return EXIT_SUCCESS;
}

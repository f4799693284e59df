#include "base/limits.h"
#include "base/settings.h"
#include "cli/invocation.h"
#include "cli/requests.h"
#include "cli/summary.h"
#include "cli/verdict.h"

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

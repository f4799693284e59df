#include <string.h>

#include "cli/options.h"
#include "cli/summary.h"
#include "cli/transcript.h"
#include "client/call.h"

int run_new(Invocation *invocation, GError **error)
{
    g_autoptr(json_t) status =
        client_call(invocation->client, "workspace.create", invocation->params,
                    &(CallHooks){.on_slow = print_preparing}, error);
    if (!status)
        return EXIT_FAILURE;
    if (invocation->wants_json) {
        print_json(status);
    } else {
        print_left_out(stderr, status);
        puts(field(status, "workspace_name"));
    }
    return EXIT_SUCCESS;
}

static char *age_of(const char *timestamp)
{
    static const struct {
        GTimeSpan span;
        char letter;
    } units[] = {{G_TIME_SPAN_DAY, 'd'},
                 {G_TIME_SPAN_HOUR, 'h'},
                 {G_TIME_SPAN_MINUTE, 'm'},
                 {G_TIME_SPAN_SECOND, 's'}};
    g_autoptr(GDateTime) then = g_date_time_new_from_iso8601(timestamp, NULL);
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    GTimeSpan age = then ? MAX(g_date_time_difference(now, then), 0) : 0;
    size_t unit = 0;
    while (unit + 1 < G_N_ELEMENTS(units) && age < units[unit].span)
        unit++;
    return g_strdup_printf("%ld%c", age / units[unit].span, units[unit].letter);
}

static void print_list(const json_t *list)
{
    if (!json_array_size(list)) {
        fputs("There are no workspaces. `paddock agent` and `paddock new` make them.\n", stderr);
        return;
    }
    int width = (int)strlen("NAME");
    for (size_t i = 0; i < json_array_size(list); i++)
        width = MAX(width, (int)strlen(field(json_array_get(list, i), "workspace_name")));
    print_styled(stdout, BOLD, "%-*s  %-8s  %-8s  %-7s  %4s  %s", width, "NAME", "ID", "STATE",
                 "DRAFT", "AGE", "FOLDER");
    putchar('\n');
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *row = json_array_get(list, i);
        g_autofree char *age = age_of(field(row, "created_at"));
        print_styled(stdout, PLAIN, "%-*s  %.8s  %-8s  %-7s  %4s  %s", width,
                     field(row, "workspace_name"), field(row, "workspace_id"), field(row, "state"),
                     field(row, "draft_state"), age,
                     *field(row, "folder") ? field(row, "folder") : "-");
        putchar('\n');
    }
}

int run_ls(Invocation *invocation, GError **error)
{
    return invocation_report(invocation, "workspace.list", print_list, error);
}

#define print_fact(label, ...)                                                                     \
    (print_styled(stdout, BOLD, "%-11s", label ":"), print_styled(stdout, PLAIN, __VA_ARGS__),     \
     (void)putchar('\n'))

static void print_status(const json_t *status)
{
    const char *branch = field(status, "branch");
    print_fact("Workspace", "%s (%s)", field(status, "workspace_name"),
               field(status, "workspace_id"));
    print_fact("State", "%s, %s provider", field(status, "state"), field(status, "provider"));
    if (json_get_string(status, "folder"))
        print_fact("Folder", "%s", field(status, "folder"));
    if (json_get_string(status, "base_commit"))
        print_fact("Base", "%.12s%s%s", field(status, "base_commit"), *branch ? " on " : "",
                   branch);

    const json_t *sessions = json_object_get(status, "sessions");
    for (size_t i = 0; i < json_array_size(sessions); i++) {
        const json_t *session = json_array_get(sessions, i);
        json_int_t turns = json_get_integer(session, "turns");
        print_fact("Session", "%s, %lld turn%s%s", field(session, "harness"), turns, plural(turns),
                   json_get_flag(session, "running") ? ", at work now" : "");
    }
    const json_t *usage = json_object_get(status, "usage");
    json_int_t calls = json_get_integer(usage, "calls");
    json_int_t cached = json_get_integer(usage, "cache_read_input_tokens");
    if (calls)
        print_fact("Model use", "%lld call%s, %lld tokens in (%lld from the cache), %lld out",
                   calls, plural(calls),
                   json_get_integer(usage, "input_tokens") +
                       json_get_integer(usage, "cache_creation_input_tokens") + cached,
                   cached, json_get_integer(usage, "output_tokens"));
    g_auto(GStrv) variables = json_to_bytes_list(json_object_get(status, "env"));
    g_autofree char *names = variables ? g_strjoinv(", ", variables) : NULL;
    if (names && *names)
        print_fact("Put inside", "%s (by --env)", names);
    print_draft(status);
}

int run_status(Invocation *invocation, GError **error)
{
    return invocation_report(invocation, "workspace.get", print_status, error);
}

static void print_removal(const json_t *result)
{
    printf("Removed %s.\n", field(result, "workspace_name"));
}

int run_rm(Invocation *invocation, GError **error)
{
    return invocation_report(invocation, "workspace.remove", print_removal, error);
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
    transcript_end_line(&transcript);
    return EXIT_SUCCESS;
}

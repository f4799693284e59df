#include <string.h>

#include "base/limits.h"
#include "cli/invocation.h"
#include "cli/summary.h"
#include "cli/transcript.h"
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

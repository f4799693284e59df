#include "base/limits.h"
#include "cli/invocation.h"
#include "cli/terminal.h"

static void print_state(const json_t *status)
{
    print_line(stdout, PLAIN, "%s is %s.", field(status, "workspace_name"), field(status, "state"));
}

int run_pause(Invocation *invocation, GError **error)
{
    return invocation_report(invocation, "workspace.pause", print_state, error);
}

int run_resume(Invocation *invocation, GError **error)
{
    return invocation_report(invocation, "workspace.resume", print_state, error);
}

int run_retry(Invocation *invocation, GError **error)
{
    return invocation_report(invocation, "workspace.retry", print_state, error);
}

static void print_name(const json_t *status)
{
    print_line(stdout, PLAIN, "%s", field(status, "workspace_name"));
}

int run_fork(Invocation *invocation, GError **error)
{
    return invocation_report(invocation, "workspace.fork", print_name, error);
}

static void print_removal(const json_t *result)
{
    const json_t *push = json_object_get(result, "push");
    if (json_is_object(push))
        print_line(stdout, PLAIN, "Pushed %.12s to %s.", field(push, "commit"),
                   field(push, "branch"));
    print_line(stdout, PLAIN, "Removed %s.", field(result, "workspace_name"));
}

int run_rm(Invocation *invocation, GError **error)
{
    return invocation_report(invocation, "workspace.remove", print_removal, error);
}

static void print_collection(const json_t *result)
{
    g_autofree char *freed = size_text((guint64)json_get_integer(result, "freed_bytes"));
    g_autofree char *used = size_text((guint64)json_get_integer(result, "used_bytes"));
    printf("Freed %s. Paddock's state now takes %s.\n", freed, used);
}

int run_gc(Invocation *invocation, GError **error)
{
    return invocation_report(invocation, "gc", print_collection, error);
}

#include "server/mcp/door.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/signalfd.h>

#include "api/operations.h"
#include "base/threads.h"
#include "harness/builtin/text.h"
#include "server/carrier.h"
#include "server/mcp/answers.h"
#include "server/mcp/arguments.h"
#include "wire/scope.h"

#define CALLS_MAX 16
#define PROGRESS_MS 2000
#define EXIT_USAGE 2

#define FOR_THE_PERSON                                                                             \
    "Only the person can approve checks, allow a host, or apply or push a draft, with `paddock "   \
    "env approve`, `paddock allow`, `paddock apply` and `paddock push`."

#define INSTRUCTIONS                                                                               \
    "Paddock runs commands in sandboxes, each on its own copy of the person's project. Make a "    \
    "workspace, or go on in one that list_workspaces shows, and work there. What is kept forms "   \
    "its draft, and the person's own files do not change. Use verify before you say that the "     \
    "tests pass, and end by telling the person the workspace's name. " FOR_THE_PERSON              \
    " A `paddock` command that a result names is for them to run, and never for you."

/* The engine was given an id, which the agent has never seen. */
static void explain_absence(const Request *request, GError **error)
{
    const char *id = json_get_string(request->params, "workspace");
    g_autofree char *quoted = g_strconcat("\"", id, "\"", NULL);
    if (!id || !error_is(*error, ERROR_NOT_FOUND) || !strstr((*error)->message, quoted))
        return;
    g_clear_error(error);
    fail(error, ERROR_NOT_FOUND, "%s has been removed. list_workspaces shows those that are left",
         json_get_string(request->call->arguments, "workspace"));
}

static json_t *perform(Mandate *mandate, McpCall *call, GError **error)
{
    const OfferedTool *tool = &offered_tools[call->index];
    g_auto(Request) request = {mandate->client, call};
    if (!arguments_admit(tool, mandate, &request, error))
        return NULL;
    /* Even reading a file thaws a sandbox, with whatever was left running there. */
    const json_t *id = json_object_get(request.params, "workspace");
    if (id && operation_find(tool->operation, NULL)->least_role > ROLE_VIEWER)
        mandate_note_use(mandate, id);
    json_t *result = tool->perform                   ? tool->perform(mandate, &request, error)
                     : request_send(&request, error) ? tool->answer(&request, error)
                                                     : NULL;
    explain_absence(&request, error);
    return result;
}

/* A refusal may quote an argument, or a failed setup's output. */
static json_t *call_tool(void *mandate, McpCall *call, GError **error)
{
    g_autoptr(GError) cause = NULL;
    json_t *result = perform(mandate, call, &cause);
    g_autofree char *text = result ? NULL : text_abridge(cause->message, ANSWER_MAX);
    if (!result)
        fail(error, ERROR_FAILED, "%s", text);
    return result;
}

/* Returns what becomes readable when a signal asks us to end. */
static int prepare_signals(void)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_IGN); /* As a container's first process, we would inherit orphans. */
    sigset_t ending;
    sigemptyset(&ending);
    sigaddset(&ending, SIGTERM);
    sigaddset(&ending, SIGINT);
    sigaddset(&ending, SIGHUP);
    sigprocmask(SIG_BLOCK, &ending, NULL);
    return signalfd(-1, &ending, SFD_CLOEXEC);
}

static void serve(Mandate *mandate)
{
    auto_close int signals = prepare_signals();
    g_autoptr(json_t) tools = json_array();
    for (const OfferedTool *tool = offered_tools; tool->name; tool++)
        json_array_append_new(tools, arguments_describe_tool(tool));
    McpServer server = {INSTRUCTIONS,
                        tools,
                        call_tool,
                        mandate,
                        .line_max = CARRIER_REQUEST_MAX,
                        .calls_max = CALLS_MAX,
                        .progress_ms = PROGRESS_MS,
                        .no_such_tool = "there is no such tool. " FOR_THE_PERSON};
    /* Or a client that reads nothing could keep us from ending. A terminal is the shell's too. */
    int flags = fcntl(STDOUT_FILENO, F_GETFL);
    io_set_nonblocking(STDOUT_FILENO);
    mcp_serve(&server, STDIN_FILENO, STDOUT_FILENO, signals);
    fcntl(STDOUT_FILENO, F_SETFL, flags);
}

typedef struct {
    const Client *client;
    json_t *params;
} Parting;

static void pause_one(void *data)
{
    g_autofree Parting *parting = data;
    request_send_parting(parting->client, "workspace.pause", parting->params);
    json_decref(parting->params);
}

/* What commands have left in the background must not run on with nobody to end it. A pause loses
 * nothing, and is refused if somebody else is at work there. */
static void pause_used(const Mandate *mandate)
{
    Workers workers = {0};
    g_autoptr(json_t) made = mandate_made(mandate);
    const char *name;
    json_t *id;
    json_object_foreach (made, name, id) {
        if (!json_list_has(mandate->used, json_string_value(id)))
            continue;
        Parting parting = {mandate->client, json_pack("{sO}", "workspace", id)};
        workers_start(&workers, pause_one, g_memdup2(&parting, sizeof parting));
    }
    workers_wait(&workers);
}

int mcp_stdio_serve(const char *path)
{
    g_autoptr(GError) error = NULL;
    g_auto(Mandate) mandate = {0};
    if (mandate_open(&mandate, path, &error)) {
        serve(&mandate);
        pause_used(&mandate);
        return EXIT_SUCCESS;
    }
    fprintf(stderr, "paddock: %s.\n", error->message);
    return error_is(error, ERROR_INVALID) ? EXIT_USAGE : EXIT_FAILURE;
}

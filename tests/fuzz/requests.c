/* Requests at the doors, by MCP, by HTTP and in frames, up to where a handler would run. */
#include "fuzz.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/message.h"
#include "engine/mcp.h"
#include "server/framed.h"
#include "server/front/route.h"

#define LINE_MAX_BYTES 1024

static json_t *echo(void *data, McpCall *call, GError **error)
{
    g_assert_true(call->index == 0 && json_is_object(call->arguments));
    const char *text = json_get_string(call->arguments, "text");
    if (!text)
        fail(error, ERROR_INVALID, "there is no text");
    return text ? mcp_result(text, NULL) : NULL;
}

static void check_reply(Reader line)
{
    g_autoptr(json_t) reply = json_loadb((const char *)line.at, line.left, 0, NULL);
    const json_t *id = json_object_get(reply, "id");
    g_assert_true(json_has_string(reply, "jsonrpc", "2.0"));
    g_assert_true(!json_object_get(reply, "result") != !json_object_get(reply, "error"));
    g_assert_true(json_is_string(id) || json_is_number(id) ||
                  (!id && json_object_get(reply, "error")));
}

/* Each reply is well formed, and a line gets one at most. */
static void try_mcp(Reader input)
{
    g_autoptr(json_t) tools = json_pack("[{ss}]", "name", "echo");
    g_auto(Pair) client = pair_saying(input);
    auto_close int out = memfd_create("replies", MFD_CLOEXEC);
    McpServer server = {"Hello", tools, echo, .line_max = LINE_MAX_BYTES, .calls_max = 2};
    mcp_serve(&server, client.near, out, -1);

    lseek(out, 0, SEEK_SET);
    g_autoptr(GString) replies = drain(out);
    for (Reader rest = reader_of_text(replies); rest.left; take_until(&input, '\n')) {
        g_assert_cmpuint(input.left, >, 0);
        check_reply(take_until(&rest, '\n'));
    }
}

static void check_params(const Operation *operation, const json_t *given)
{
    g_autoptr(GPtrArray) params = operation_http_params(operation);
    for (guint i = 0; i < params->len; i++) {
        const Param *param = params->pdata[i];
        const json_t *value = json_object_get(given, param->name);
        g_autoptr(GError) error = NULL;
        if (param_check(param, value, &error) && param_check_length(param, value, &error))
            continue;
        /* A refusal's blame is read from this. */
        g_assert_true(*error->message == '"' && g_str_has_prefix(error->message + 1, param->name));
    }
}

/* The method, the target, Last-Event-ID and the body, each on a line. */
static void try_route(Reader input)
{
    g_autofree char *method = take_line(&input), *target = take_line(&input);
    g_autofree char *cursor = take_line(&input);
    g_autoptr(Headers) headers = headers_new();
    g_autoptr(GByteArray) body = g_byte_array_append(g_byte_array_new(), input.at, input.left);
    headers_add(headers, "last-event-id", cursor);
    Visit visit = {.request = &(HttpRequest){method, target, headers, .body = body}};
    g_autoptr(GError) error = NULL;
    if (!explained(route_find(&visit, &error), &error))
        return;
    g_autoptr(json_t) named = visit.named;
    g_autofree char *methods = route_methods(target);
    g_assert_nonnull(strstr(methods, visit.page ? visit.page->method : visit.operation->method));
    g_autoptr(json_t) params =
        visit.page ? route_query(target, NULL, &error) : route_params(&visit, &error);
    if (!explained(params, &error))
        return;
    assert_sendable(params);
    if (visit.operation)
        check_params(visit.operation, params);
}

/* A request on a line, and then the frames that follow it. */
static void try_framed(Reader input)
{
    Reader line = take_until(&input, '\n');
    g_auto(Pair) client = pair_new();
    auto_frame Frame first = {.type = CALL_REQUEST};
    put_bytes(&first.payload, line.at, line.left);
    g_assert_true(frame_send(client.far, &first, &wait_forever));
    pair_say(&client, input.at, input.left);
    shutdown(client.far, SHUT_WR);

    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) request = framed_receive(client.near, &wait_forever, &error);
    g_auto(Caller) caller = {0};
    if (!explained(request &&
                       framed_read_whereabouts(&caller, json_object_get(request, "caller"), &error),
                   &error))
        return;
    g_assert_true(!caller.folder || *caller.folder == '/');
    framed_attach(&caller, client.near);
    for (int number; (number = caller.take_signal(&caller)) != -1;)
        g_assert_true(number > 0 && number < NSIG);
}

const Target requests_target = {
    "requests",
    2048,
    "engine/mcp.c server/framed.c server/front/route.c api/params.c",
    {{"mcp", try_mcp, true}, {"route", try_route, true}, {"framed", try_framed, true}},
};

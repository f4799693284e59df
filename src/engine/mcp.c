#include "engine/mcp.h"

#include "base/string_sets.h"
#include "base/threads.h"
#include "harness/lines.h"
#include "wire/io.h"
#include "wire/scope.h"

enum {
    PARSE_ERROR = -32700,
    INVALID_REQUEST = -32600,
    METHOD_NOT_FOUND = -32601,
    INVALID_PARAMS = -32602,
    SERVER_ERROR = -32000,
};

/* The latest first. For tools that answer with text they are alike, but that 2025-03-26 has
 * batches, which are refused. */
static const char *const versions[] = {"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05",
                                       NULL};

typedef struct {
    const McpServer *server;
    int out;
    int broken; /* A flag: a line could not be sent, and so no other may follow it. */
    int over;   /* Readable with that, or with `stop`. */
    Workers workers;
    pthread_mutex_t writing;

    pthread_mutex_t lock;
    GPtrArray *calls; /* Those under way, each owned by its thread. */
} Client;

typedef struct {
    Client *client;
    json_t *id, *arguments;
    size_t index;
    int cancel;
    bool is_withdrawn; /* Under the client's lock. The client expects no reply. */
} Call;

/* Takes `message`. */
static bool write_line(int out, json_t *message, const Wait *wait)
{
    g_autofree char *text = json_to_line(message), *line = g_strconcat(text, "\n", NULL);
    json_decref(message);
    return io_write(out, line, strlen(line), wait);
}

/* Takes `message`. */
static void send_message(Client *client, json_t *message)
{
    LOCKED(&client->writing);
    Wait wait = wait_for(MCP_WRITE_TIMEOUT_MS, client->over);
    if (flag_is_raised(client->broken))
        json_decref(message);
    else if (!write_line(client->out, message, &wait))
        flag_raise(client->broken);
}

/* `id` is NULL if it could not be read. */
static json_t *failure(json_t *id, int code, const char *text)
{
    return json_pack("{ss sO? s{si so}}", "jsonrpc", "2.0", "id", id, "error", "code", code,
                     "message", json_text(text));
}

/* Takes `result`. */
static json_t *success(json_t *id, json_t *result)
{
    return json_pack("{ss sO so}", "jsonrpc", "2.0", "id", id, "result", result);
}

/* A tool's failure is a result too, since a model is not shown the protocol's errors. */
static json_t *outcome(json_t *id, const char *text, bool is_error)
{
    return success(id, json_pack("{s[{ss so}] sb}", "content", "type", "text", "text",
                                 json_text(text), "isError", is_error));
}

static json_t *initialize(Client *client, json_t *id, const json_t *params)
{
    const char *wanted = json_get_string(params, "protocolVersion");
    if (!wanted)
        return failure(id, INVALID_PARAMS, "protocolVersion must be a string");
    return success(id,
                   json_pack("{ss s{s{}} s{ss ss} ss*}", "protocolVersion",
                             g_strv_contains(versions, wanted) ? wanted : versions[0],
                             "capabilities", "tools", "serverInfo", "name", "paddock", "version",
                             PADDOCK_VERSION, "instructions", client->server->instructions));
}

static json_t *ping(Client *client, json_t *id, const json_t *params)
{
    return success(id, json_object());
}

static json_t *list_tools(Client *client, json_t *id, const json_t *params)
{
    return success(id, json_pack("{so}", "tools", json_deep_copy(client->server->tools)));
}

/* It is sent before the call gives up its place, or a client that reads nothing could pile up
 * threads. */
static void answer_call(Call *call, const char *text, bool is_error)
{
    Client *client = call->client;
    pthread_mutex_lock(&client->lock);
    bool is_wanted = !call->is_withdrawn;
    pthread_mutex_unlock(&client->lock);
    if (is_wanted)
        send_message(client, outcome(call->id, text, is_error));
    LOCKED(&client->lock);
    g_ptr_array_remove(client->calls, call);
}

static void run_call(void *data)
{
    g_autofree Call *call = data;
    const McpServer *server = call->client->server;
    g_autoptr(GError) cause = NULL;
    g_autofree char *text =
        server->call(server->data, call->index, call->arguments, call->cancel, &cause);
    answer_call(call, text ? text : cause ? cause->message : "the tool failed", !text);
    json_decref(call->id);
    json_decref(call->arguments);
    close(call->cancel);
}

static json_t *call_tool(Client *client, json_t *id, const json_t *params)
{
    const json_t *tools = client->server->tools, *given = json_object_get(params, "arguments");
    size_t index = 0;
    while (index < json_array_size(tools) &&
           !json_equal(json_object_get(json_array_get(tools, index), "name"),
                       json_object_get(params, "name")))
        index++;
    if (index == json_array_size(tools))
        return failure(id, INVALID_PARAMS, "there is no such tool");
    if (given && !json_is_null(given) && !json_is_object(given))
        return failure(id, INVALID_PARAMS, "arguments must be an object");

    LOCKED(&client->lock);
    if (client->calls->len >= MCP_CALLS_MAX)
        return outcome(id, "too many calls at once. Wait for the others", true);
    Call *call = g_new(Call, 1);
    *call =
        (Call){client, json_deep_copy(id),
               json_is_object(given) ? json_deep_copy(given) : json_object(), index, flag_new()};
    g_ptr_array_add(client->calls, call);
    workers_start(&client->workers, run_call, call);
    return NULL;
}

/* With a NULL `id`, all of them. Those still reply, to a client that has only stopped writing. */
static void cancel_calls(Client *client, const json_t *id)
{
    LOCKED(&client->lock);
    for (guint i = 0; i < client->calls->len; i++) {
        Call *call = client->calls->pdata[i];
        call->is_withdrawn |= json_equal(call->id, id);
        if (call->is_withdrawn || !id)
            flag_raise(call->cancel);
    }
}

static const struct {
    const char *name;
    /* Returns the reply, or NULL if that comes later. */
    json_t *(*handle)(Client *client, json_t *id, const json_t *params);
} methods[] = {
    {"initialize", initialize},
    {"ping", ping},
    {"tools/list", list_tools},
    {"tools/call", call_tool},
};

static json_t *on_request(Client *client, const char *method, json_t *id, const json_t *params)
{
    if (params && !json_is_null(params) && !json_is_object(params))
        return failure(id, INVALID_PARAMS, "params must be an object");
    for (size_t i = 0; i < G_N_ELEMENTS(methods); i++)
        if (g_str_equal(method, methods[i].name))
            return methods[i].handle(client, id, params);
    return failure(id, METHOD_NOT_FOUND, "there is no such method");
}

/* Returns the reply, if there is one now. Neither a notification nor a reply ever gets one. */
static json_t *on_message(Client *client, const json_t *message)
{
    json_t *id = json_object_get(message, "id"), *params = json_object_get(message, "params");
    const char *method = json_get_string(message, "method");
    bool has_id = json_is_string(id) || json_is_number(id);
    if (!method && (json_object_get(message, "result") || json_object_get(message, "error")))
        return NULL;
    if (!method || (id && !has_id) || !json_has_string(message, "jsonrpc", "2.0"))
        return failure(has_id ? id : NULL, INVALID_REQUEST, "that is not one JSON-RPC 2.0 request");
    if (id)
        return on_request(client, method, id, params);
    if (g_str_equal(method, "notifications/cancelled") && json_object_get(params, "requestId"))
        cancel_calls(client, json_object_get(params, "requestId"));
    return NULL;
}

static void on_line(Client *client, char *line, size_t size)
{
    if (strspn(line, " \t\r") == size)
        return;
    g_autoptr(json_t) message = lines_parse(line, size);
    json_t *reply =
        message ? on_message(client, message) : failure(NULL, PARSE_ERROR, "that is not JSON");
    if (reply)
        send_message(client, reply);
}

/* Adds bytes to the line that is being read, and acts on each that they complete. */
static bool feed(Client *client, GString *line, const char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if (bytes[i] == '\n') {
            on_line(client, line->str, line->len);
            g_string_truncate(line, 0);
        } else if (line->len < MCP_LINE_MAX) {
            g_string_append_c(line, bytes[i]);
        } else {
            send_message(client, failure(NULL, INVALID_REQUEST, "the line is too long"));
            return false;
        }
    }
    return true;
}

void mcp_serve(const McpServer *server, int in, int out, int stop)
{
    auto_close int broken = flag_new(), over = flag_either(broken, stop);
    g_autoptr(GPtrArray) calls = g_ptr_array_new();
    g_autoptr(GString) line = g_string_new(NULL);
    Client client = {server, out, broken, over, .calls = calls};
    Wait wait = {NO_DEADLINE, over};
    char chunk[16 << 10];
    for (ssize_t got; (got = io_read(in, chunk, sizeof chunk, &wait)) > 0;)
        if (!feed(&client, line, chunk, (size_t)got))
            break;
    cancel_calls(&client, NULL);
    workers_wait(&client.workers);
}

void mcp_refuse(int out, const char *reason)
{
    Wait now = wait_for(0, -1);
    write_line(out, failure(NULL, SERVER_ERROR, reason), &now);
}

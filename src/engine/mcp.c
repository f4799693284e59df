#include "engine/mcp.h"

#include "base/json_bulk.h"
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

/* The official SDK takes progress that it reads together with the reply to have come after it, and
 * some clients hang up over that. */
#define PROGRESS_LEAD_MS 100

/* No tool takes more than some lists of words. */
#define VALUES_MAX 8192

/* The latest first. An earlier one's client passes over the members that it does not know.
 * 2025-03-26 has batches, which are refused. */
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
    McpCall asked; /* First, so that it leads back here. */
    Client *client;
    json_t *id;

    /* These are under the client's lock. */
    bool is_withdrawn; /* The client expects no reply. */
    json_t *token;     /* For progress, while that is wanted. */
    char *note;
    gint64 began, reported; /* The second is 0 until there has been progress. */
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

/* `id` is NULL if it could not be read. It is then left out, since MCP's schema has no null one. */
static json_t *failure(json_t *id, int code, const char *text)
{
    return json_pack("{ss sO* s{si so}}", "jsonrpc", "2.0", "id", id, "error", "code", code,
                     "message", json_text(text));
}

/* Takes `result`. */
static json_t *success(json_t *id, json_t *result)
{
    return json_pack("{ss sO so}", "jsonrpc", "2.0", "id", id, "result", result);
}

void mcp_result_add(json_t *result, const char *text)
{
    json_array_append_new(json_object_get(result, "content"),
                          json_pack("{ss so}", "type", "text", "text", json_text(text)));
}

json_t *mcp_result(const char *text, json_t *structured)
{
    json_t *result =
        json_pack("{s[] sb so*}", "content", "isError", false, "structuredContent", structured);
    mcp_result_add(result, text);
    return result;
}

/* A tool's failure is a result too, since a model is not shown the protocol's errors. */
static json_t *tool_failure(const char *text)
{
    json_t *result = mcp_result(text, NULL);
    json_object_set_new(result, "isError", json_true());
    return result;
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

void mcp_note_progress(McpCall *call, const char *text)
{
    Call *whole = (Call *)call;
    LOCKED(&whole->client->lock);
    string_replace(&whole->note, text);
}

static gint64 progress_due(const Call *call)
{
    return call->token && !call->is_withdrawn
               ? MAX(call->began, call->reported) + call->client->server->progress_ms
               : NO_DEADLINE;
}

/* Nothing knows how much is left, so it counts seconds. */
static void send_progress(Call *call)
{
    json_t *params = json_pack("{sO sf so*}", "progressToken", call->token, "progress",
                               (double)(now_ms() - call->began) / 1000, "message",
                               call->note ? json_text(call->note) : NULL);
    send_message(call->client, json_pack("{ss ss so}", "jsonrpc", "2.0", "method",
                                         "notifications/progress", "params", params));
    call->reported = now_ms();
}

/* Returns when more is due. It sends under the lock, so that none can follow its call's reply. */
static gint64 report_progress(Client *client)
{
    LOCKED(&client->lock);
    gint64 next = NO_DEADLINE;
    for (guint i = 0; i < client->calls->len; i++) {
        Call *call = client->calls->pdata[i];
        if (progress_due(call) <= now_ms())
            send_progress(call);
        next = MIN(next, progress_due(call));
    }
    return next;
}

/* Takes `result`. It is sent before the call gives up its place, or a client that reads nothing
 * could pile up threads. */
static void answer_call(Call *call, json_t *result)
{
    Client *client = call->client;
    pthread_mutex_lock(&client->lock);
    bool is_wanted = !call->is_withdrawn;
    g_clear_pointer(&call->token, json_decref);
    pthread_mutex_unlock(&client->lock);
    if (call->reported)
        io_poll(NULL, 0, &(Wait){call->reported + PROGRESS_LEAD_MS, -1});
    if (is_wanted)
        send_message(client, success(call->id, result));
    else
        json_decref(result);
    LOCKED(&client->lock);
    g_ptr_array_remove(client->calls, call);
}

static void run_call(void *data)
{
    g_autofree Call *call = data;
    const McpServer *server = call->client->server;
    g_autoptr(GError) cause = NULL;
    json_t *result = server->call(server->data, &call->asked, &cause);
    answer_call(call, result ? result : tool_failure(cause ? cause->message : "the tool failed"));
    json_decref(call->id);
    json_decref(call->asked.arguments);
    close(call->asked.cancel);
    g_free(call->note);
}

static bool is_id(const json_t *value)
{
    return json_is_string(value) || json_is_number(value);
}

static Call *call_new(Client *client, const json_t *id, size_t index, const json_t *params)
{
    const json_t *given = json_object_get(params, "arguments"),
                 *token = json_object_get(json_object_get(params, "_meta"), "progressToken");
    Call *call = g_new(Call, 1);
    *call = (Call){
        {index, json_is_object(given) ? json_deep_copy(given) : json_object(), flag_new()},
        client,
        json_deep_copy(id),
        .token = client->server->progress_ms && is_id(token) ? json_deep_copy(token) : NULL,
        .began = now_ms(),
    };
    return call;
}

static json_t *call_tool(Client *client, json_t *id, const json_t *params)
{
    const McpServer *server = client->server;
    const json_t *tools = server->tools, *given = json_object_get(params, "arguments");
    size_t index = 0;
    while (index < json_array_size(tools) &&
           !json_equal(json_object_get(json_array_get(tools, index), "name"),
                       json_object_get(params, "name")))
        index++;
    if (index == json_array_size(tools))
        return failure(id, INVALID_PARAMS,
                       server->no_such_tool ? server->no_such_tool : "there is no such tool");
    if (given && !json_is_null(given) && !json_is_object(given))
        return failure(id, INVALID_PARAMS, "arguments must be an object");

    LOCKED(&client->lock);
    if (client->calls->len >= server->calls_max)
        return success(id, tool_failure("too many calls at once. Wait for the others"));
    Call *call = call_new(client, id, index, params);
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
            flag_raise(call->asked.cancel);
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
    bool has_id = is_id(id);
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
    bool is_bulky = json_is_bulky(line, size, VALUES_MAX);
    g_autoptr(json_t) message = is_bulky ? NULL : lines_parse(line, size);
    json_t *reply = message    ? on_message(client, message)
                    : is_bulky ? failure(NULL, INVALID_REQUEST, "the line has too many values")
                               : failure(NULL, PARSE_ERROR, "that is not JSON");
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
        } else if (line->len < client->server->line_max) {
            g_string_append_c(line, bytes[i]);
        } else {
            send_message(client, failure(NULL, INVALID_REQUEST, "the line is too long"));
            return false;
        }
    }
    return true;
}

/* Returns false at the end. */
static bool read_some(Client *client, int in, GString *line)
{
    char chunk[16 << 10];
    /* However much progress is due, the client is heard in between. */
    gint64 due = report_progress(client);
    Wait wait = {MAX(due, now_ms() + PROGRESS_LEAD_MS), client->over};
    ssize_t got = io_read(in, chunk, sizeof chunk, &wait);
    if (got > 0)
        return feed(client, line, chunk, (size_t)got);
    return got < 0 && errno == ETIMEDOUT && now_ms() >= due;
}

void mcp_serve(const McpServer *server, int in, int out, int stop)
{
    auto_close int broken = flag_new(), over = flag_either(broken, stop);
    g_autoptr(GPtrArray) calls = g_ptr_array_new();
    g_autoptr(GString) line = g_string_new(NULL);
    Client client = {server, out, broken, over, .calls = calls};
    while (read_some(&client, in, line))
        continue;
    cancel_calls(&client, NULL);
    workers_wait(&client.workers);
}

void mcp_refuse(int out, const char *reason)
{
    Wait now = wait_for(0, -1);
    write_line(out, failure(NULL, SERVER_ERROR, reason), &now);
}

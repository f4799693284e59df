#include "gateway/models.h"

#include <string.h>
#include <unistd.h>

#include "base/string_sets.h"
#include "gateway/dispatch.h"
#include "gateway/meter.h"
#include "http/server.h"

/* The Messages API's own limit. */
#define REQUEST_MAX ((size_t)32 << 20)

typedef struct {
    const char *target;
    Vendor vendor;
    bool is_metered;
} ModelRoute;

/* Whole targets, compared as they are, so there is no decoding to get wrong. The rest of the
 * vendors' APIs (files, batches, keys) would be a way to store data or spend unseen. */
static const ModelRoute routes[] = {
    {"/v1/messages", VENDOR_ANTHROPIC, true},
    {"/v1/messages?beta=true", VENDOR_ANTHROPIC, true},
    {"/v1/messages/count_tokens", VENDOR_ANTHROPIC, false},
    {"/v1/messages/count_tokens?beta=true", VENDOR_ANTHROPIC, false},
    {"/v1/responses", VENDOR_OPENAI, true},
    {"/v1/responses/compact", VENDOR_OPENAI, true},
    {"/v1/chat/completions", VENDOR_OPENAI, true},
};

/* Not accept-encoding: a compressed answer could not be metered. */
static const char *const request_headers[] = {
    "accept",
    "content-type",
    "user-agent",
    "anthropic-version",
    "anthropic-beta",
    "x-app",
    "x-stainless-*",
    "openai-beta",
    "originator",
    "session_id",
    "session-id",
    "x-codex-*",
    "x-openai-internal-*",
    NULL,
};

static const char *const answer_headers[] = {
    "content-type",          "request-id",
    "x-request-id",          "retry-after",
    "retry-after-ms",        "x-should-retry",
    "anthropic-ratelimit-*", "x-ratelimit-*",
    "x-codex-turn-state",    NULL,
};

typedef struct {
    Gate *gate;
    int fd;
    HttpClient *client;

    /* Of the call that is passing. */
    Grant *grant;
    const ModelRoute *route;
    bool is_under_way;
    char model[128]; /* As it was asked for. */
    size_t request_size;
    int hangup_fd;
    Meter meter;
} Connection;

/* Both vendors' clients find the message in this shape. */
static void refuse(HttpRequest *request, unsigned status, const char *message, bool is_final)
{
    static const char *const types[] = {[400] = "invalid_request_error",
                                        [401] = "authentication_error",
                                        [402] = "billing_error",
                                        [404] = "not_found_error"};
    const char *type = status < G_N_ELEMENTS(types) && types[status] ? types[status] : "api_error";
    g_autoptr(json_t) body = json_pack("{ss s{ss so}}", "type", "error", "error", "type", type,
                                       "message", json_text(message));
    g_autofree char *text = json_to_line(body);
    g_autoptr(Headers) headers = headers_new();
    headers_add(headers, "content-type", "application/json");
    headers_add(headers, "x-should-retry", is_final ? "false" : "true");
    http_respond(request, status, headers, text);
}

static const ModelRoute *find_route(const HttpRequest *request)
{
    for (size_t i = 0; i < G_N_ELEMENTS(routes); i++)
        if (g_str_equal(request->method, "POST") && g_str_equal(request->target, routes[i].target))
            return &routes[i];
    return NULL;
}

static Grant *find_grant(Gate *gate, const HttpRequest *request)
{
    const char *bearer = headers_get(request->headers, "authorization");
    Grant *grant = gate_find(gate, headers_get(request->headers, "x-api-key"));
    return grant || !bearer || !g_str_has_prefix(bearer, "Bearer ")
               ? grant
               : gate_find(gate, bearer + strlen("Bearer "));
}

static void admit(void *data, HttpRequest *request)
{
    Connection *connection = data;
    connection->grant = find_grant(connection->gate, request);
    connection->route = find_route(request);
    if (!connection->grant)
        refuse(request, 401,
               "Paddock's gateway takes only this sandbox's token, which is in ANTHROPIC_API_KEY "
               "and OPENAI_API_KEY.",
               true);
    else if (!connection->route)
        refuse(request, 404,
               "Paddock's gateway forwards only POST /v1/messages, /v1/messages/count_tokens, "
               "/v1/responses, /v1/responses/compact and /v1/chat/completions.",
               true);
}

static void end_call(Connection *connection)
{
    Meter *meter = &connection->meter;
    bool has_cost = meter->text && connection->route->is_metered;
    if (meter->text)
        meter_finish(meter, connection->request_size);
    if (connection->is_under_way)
        grant_end_call(connection->grant, *meter->model ? meter->model : connection->model,
                       has_cost ? &meter->usage : NULL);
    connection->is_under_way = false;
}

static ssize_t read_answer(void *data, char *buffer, size_t size)
{
    Connection *connection = data;
    Wait wait = wait_for(SILENCE_MS, connection->hangup_fd);
    ssize_t got = http_client_read(connection->client, buffer, size, &wait, NULL);
    if (got > 0)
        meter_feed(&connection->meter, buffer, (size_t)got);
    else
        end_call(connection); /* Before the client sees the end, and asks what it used. */
    return got;
}

static void end_answer(void *data)
{
    Connection *connection = data;
    end_call(connection);
    http_client_finish(connection->client);
}

/* Takes `trouble`. */
static void report(Connection *connection, HttpRequest *request, unsigned status, char *trouble)
{
    /* An upstream that was answering a moment ago is worth the client's retries. */
    bool is_final = status == 401 || status == 402 || !grant_was_answered(connection->grant);
    if (is_final)
        grant_note_trouble(connection->grant, trouble, status != 404);
    refuse(request, status, trouble, is_final);
    g_free(trouble);
}

static void pass_answer(Connection *connection, HttpRequest *request, Headers *headers,
                        bool is_event_stream)
{
    grant_note_answer(connection->grant);
    connection->hangup_fd = request->hangup_fd;
    meter_init(&connection->meter, connection->route->vendor, is_event_stream);
    http_respond_streamed(request, 200, headers, read_answer, connection, end_answer);
}

/* Why the call may not pass, or NULL. */
static char *objection(const Connection *connection, const json_t *call)
{
    Vendor vendor = connection->route->vendor;
    if (!call)
        return g_strdup("The request is not valid JSON.");
    if (json_get_flag(call, "background"))
        return g_strdup("Paddock's gateway cannot meter a call that runs in the background.");
    if (model_reach_of(vendor, call) > connection->gate->reach[vendor])
        return g_strdup_printf(
            "Paddock's gateway does not let the provider reach the web for this sandbox. See "
            "`tools` under [%s] in " SETTINGS_FILE ", and the workspace's network and policy.",
            vendors[vendor].name);
    return NULL;
}

static void call_upstream(Connection *connection, HttpRequest *request, const Upstream *upstream,
                          bool is_streamed)
{
    Dispatch dispatch = {connection->client, connection->grant, upstream};
    g_autoptr(Headers) headers = headers_select(request->headers, request_headers);
    Wait wait = wait_for(dispatch_patience_ms(&dispatch, is_streamed), request->hangup_fd);
    g_autoptr(GError) error = NULL;
    bool reached = dispatch_send(&dispatch, request->target, headers, request->body, &wait, &error);
    unsigned status = http_client_status(connection->client);
    char *mistake = reached ? dispatch_misconfiguration(&dispatch) : NULL;
    if (!reached && dispatch_is_charged(&dispatch, error))
        meter_init(&connection->meter, connection->route->vendor, false);

    g_autoptr(Headers) passed =
        headers_select(http_client_headers(connection->client), answer_headers);
    if (error_is(error, ERROR_CANCELLED)) {
        refuse(request, 499, "The client hung up.", true);
    } else if (!reached) {
        report(connection, request, 502, dispatch_explain_failure(&dispatch, error));
    } else if (mistake) {
        report(connection, request, status / 100 == 3 ? 502 : status, mistake);
    } else if (status != 200) {
        g_autofree char *complaint = dispatch_read_complaint(&dispatch, &wait);
        http_respond(request, status, passed, complaint);
    } else {
        pass_answer(connection, request, passed, dispatch_is_event_stream(&dispatch));
        return;
    }
    end_answer(connection);
}

static void forward(void *data, HttpRequest *request)
{
    Connection *connection = data;
    Vendor vendor = connection->route->vendor;
    g_autoptr(Upstream) upstream = grant_upstream(connection->grant, vendor);
    g_autoptr(json_t) call = model_call_parse(request->body);
    g_autofree char *refusal = objection(connection, call);
    g_autofree char *exhaustion =
        connection->route->is_metered ? gate_exhaustion(connection->gate) : NULL;
    if (!upstream) {
        report(connection, request, 401,
               g_strdup_printf("Paddock has no model key. Set %s where you run paddock",
                               vendors[vendor].key_variable));
    } else if (refusal) {
        refuse(request, 400, refusal, true);
    } else if (exhaustion) {
        report(connection, request, 402, g_steal_pointer(&exhaustion));
    } else {
        const char *model = json_get_string(call, "model");
        bool is_streamed = json_get_flag(call, "stream");
        g_strlcpy(connection->model, model ? model : "", sizeof connection->model);
        g_clear_pointer(&call, json_decref);
        connection->request_size = request->body->len;
        connection->is_under_way = true;
        grant_begin_call(connection->grant);
        call_upstream(connection, request, upstream, is_streamed);
    }
}

static void serve(void *data)
{
    static const HttpService service = {REQUEST_MAX, SILENCE_MS / 1000 + 10, admit, forward};
    g_autofree Connection *connection = data;
    g_autoptr(Gate) gate = connection->gate;
    g_autoptr(HttpClient) client = connection->client = http_client_new();
    http_serve(connection->fd, &service, connection);
    g_atomic_int_add(&gate->connections, -1);
}

void models_accept(Gate *gate, int fd, Workers *workers)
{
    if (g_atomic_int_get(&gate->connections) >= GATEWAY_CONNECTIONS_MAX) {
        close(fd);
        return;
    }
    g_atomic_int_inc(&gate->connections);
    Connection *connection = g_new0(Connection, 1);
    connection->gate = gate_ref(gate);
    connection->fd = fd;
    workers_start(workers, serve, connection);
}

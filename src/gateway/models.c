#include "gateway/models.h"

#include <string.h>
#include <unistd.h>

#include "base/json_bulk.h"
#include "gateway/allowance.h"
#include "gateway/dispatch.h"
#include "gateway/figures.h"
#include "gateway/refusal.h"
#include "gateway/seat.h"
#include "http/server.h"

typedef struct {
    const char *target;
    Vendor vendor;
    ModelApi api;
    bool is_free;
} ModelRoute;

/* Whole targets, compared as they are, so there is no decoding to get wrong. The rest of the
 * vendors' APIs (files, batches, keys) would be a way to store data or spend unseen. */
static const ModelRoute routes[] = {
    {"/v1/messages", VENDOR_ANTHROPIC, API_MESSAGES},
    {"/v1/messages?beta=true", VENDOR_ANTHROPIC, API_MESSAGES},
    {"/v1/messages/count_tokens", VENDOR_ANTHROPIC, .is_free = true},
    {"/v1/messages/count_tokens?beta=true", VENDOR_ANTHROPIC, .is_free = true},
    {"/v1/responses", VENDOR_OPENAI, API_RESPONSES},
    {"/v1/responses/compact", VENDOR_OPENAI, API_COMPACT},
    {"/v1/chat/completions", VENDOR_OPENAI, API_CHAT},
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
    Seat seat;
    Reservation reservation;
    int hangup_fd;
    Meter meter;
    Figures figures;
} Connection;

static const ModelRoute *find_route(const HttpRequest *request)
{
    for (size_t i = 0; i < G_N_ELEMENTS(routes); i++)
        if (g_str_equal(request->method, "POST") && g_str_equal(request->target, routes[i].target))
            return &routes[i];
    return NULL;
}

static Grant *find_grant(Gate *gate, const HttpRequest *request)
{
    Grant *grant = gate_find(gate, headers_get(request->headers, "x-api-key"));
    return grant ? grant : gate_find(gate, headers_credentials(request->headers, "Bearer"));
}

static void admit(void *data, HttpRequest *request)
{
    Connection *connection = data;
    connection->grant = find_grant(connection->gate, request);
    connection->route = find_route(request);
    if (headers_get(request->headers, "content-length"))
        request->body_max = request->length;
    /* It is seated before its body is read, so that a call which waits takes no memory. */
    Wait wait = wait_for(SILENCE_MS, request->hangup_fd);
    if (!connection->grant)
        refusal_send(
            request, 401,
            "Paddock's gateway takes only this sandbox's token, which is in ANTHROPIC_API_KEY "
            "and OPENAI_API_KEY.",
            true);
    else if (!connection->route)
        refusal_send(
            request, 404,
            "Paddock's gateway forwards only POST /v1/messages, /v1/messages/count_tokens, "
            "/v1/responses, /v1/responses/compact and /v1/chat/completions.",
            true);
    else if (!seat_take(&connection->seat, connection->grant, request->body_max, &wait))
        refusal_send(request, 503, "The call has waited too long for those before it.", false);
}

static void end_call(Connection *connection)
{
    allowance_settle(&connection->reservation, &connection->meter);
}

static ssize_t read_upstream(void *data, char *buffer, size_t size)
{
    Connection *connection = data;
    Wait wait = wait_for(SILENCE_MS, connection->hangup_fd);
    ssize_t got = http_client_read(connection->client, buffer, size, &wait, NULL);
    if (got <= 0)
        end_call(connection); /* Before the client sees the end, and asks what it used. */
    else if (connection->meter.text)
        meter_feed(&connection->meter, buffer, (size_t)got);
    return got;
}

static ssize_t read_answer(void *data, char *buffer, size_t size)
{
    Connection *connection = data;
    return connection->figures.unsent && connection->meter.is_event_stream
               ? figures_read(&connection->figures, read_upstream, connection, buffer, size)
               : read_upstream(connection, buffer, size);
}

static void start_meter(Connection *connection, bool is_event_stream)
{
    if (connection->reservation.hold)
        meter_init(&connection->meter, connection->route->vendor, is_event_stream);
}

static void end_answer(void *data)
{
    Connection *connection = data;
    end_call(connection);
    figures_clear(&connection->figures);
    http_client_finish(connection->client);
}

/* Takes `trouble`. */
static void report(Connection *connection, HttpRequest *request, unsigned status, char *trouble)
{
    /* An upstream that was answering a moment ago is worth the client's retries. */
    bool is_final = status == 401 || status == 402 || !grant_was_answered(connection->grant);
    if (is_final)
        grant_note_trouble(connection->grant, trouble, status != 404);
    refusal_send(request, status, trouble, is_final || status == 403);
    g_free(trouble);
}

static void pass_answer(Connection *connection, HttpRequest *request, Headers *headers,
                        bool is_event_stream)
{
    grant_note_answer(connection->grant);
    connection->hangup_fd = request->hangup_fd;
    start_meter(connection, is_event_stream);
    http_respond_streamed(request, 200, headers, read_answer, connection, end_answer);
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
        start_meter(connection, false);

    g_autoptr(Headers) passed =
        headers_select(http_client_headers(connection->client), answer_headers);
    if (error_is(error, ERROR_CANCELLED)) {
        refusal_send(request, 499, "The client hung up.", true);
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

/* A tool may name a model of its own. */
static bool check_models(Grant *grant, const json_t *call, GError **error)
{
    const json_t *tools = json_object_get(call, "tools"), *model = json_object_get(call, "model");
    if (!json_is_string(model) || strlen(json_string_value(model)) != json_string_length(model))
        return fail(error, ERROR_INVALID, "The request must name its \"model\".");
    for (size_t i = 0; i < json_array_size(tools); i++) {
        const char *other = json_get_string(json_array_get(tools, i), "model");
        if (other && !grant_check_model(grant, other, error))
            return false;
    }
    return grant_check_model(grant, json_string_value(model), error);
}

static bool check_call(const Connection *connection, const json_t *call, GError **error)
{
    Vendor vendor = connection->route->vendor;
    if (!json_is_object(call))
        return fail(error, ERROR_INVALID, "The request is not a valid JSON object.");
    if (json_get_flag(call, "background"))
        return fail(error, ERROR_INVALID,
                    "Paddock's gateway cannot meter a call that runs in the background.");
    if (model_reach_of(vendor, call) > connection->gate->reach[vendor])
        return fail(
            error, ERROR_INVALID,
            "Paddock's gateway does not let the provider reach the web for this sandbox. See "
            "`tools` under [%s] in " SETTINGS_FILE ", and the workspace's network and policy.",
            vendors[vendor].name);
    return check_models(connection->grant, call, error);
}

/* All that is needed of a request once it has been checked, so that it need not stay parsed. */
typedef struct {
    Estimate estimate;
    bool is_streamed, lacks_figures;
} Summary;

static bool examine(const Connection *connection, const GByteArray *body, Summary *ret,
                    GError **error)
{
    if (json_is_bulky(body->data, body->len, JSON_VALUES_MAX))
        return fail(error, ERROR_INVALID, "The request has more than %zu JSON values.",
                    JSON_VALUES_MAX);
    LOCKED(&connection->gate->parsing);
    g_autoptr(json_t) call = model_call_parse(body);
    if (!check_call(connection, call, error))
        return false;
    ModelApi api = connection->route->api;
    g_autoptr(Settings) settings = grant_settings(connection->grant);
    *ret = (Summary){estimate_call(settings->prices, api, call, body->len),
                     json_get_flag(call, "stream"), api == API_CHAT && figures_are_lacking(call)};
    return true;
}

static bool reserve(Connection *connection, HttpRequest *request, const Summary *summary,
                    GError **error)
{
    if (connection->route->is_free)
        return true;
    Wait wait = wait_for(SILENCE_MS, request->hangup_fd);
    if (!allowance_reserve(connection->grant, &summary->estimate, request->body, &wait,
                           &connection->reservation, error))
        return false;
    if (summary->lacks_figures)
        figures_request(&connection->figures, request->body);
    return true;
}

static void report_refusal(Connection *connection, HttpRequest *request, const GError *error)
{
    if (error_is(error, ERROR_OUT_OF_CREDITS))
        report(connection, request, 402, g_strdup(error->message));
    else if (error_is(error, ERROR_FORBIDDEN))
        report(connection, request, 403, g_strdup(error->message));
    else if (error_is(error, ERROR_INVALID))
        refusal_send(request, 400, error->message, true);
    else
        refusal_send(request, 503, error->message, false);
}

static void forward(void *data, HttpRequest *request)
{
    Connection *connection = data;
    Vendor vendor = connection->route->vendor;
    seat_shrink(&connection->seat, request->body->len);
    g_autoptr(Upstream) upstream = grant_upstream(connection->grant, vendor);
    g_autofree char *trouble = grant_alarming_trouble(connection->grant);
    Summary summary = {0};
    g_autoptr(GError) error = NULL;
    if (!upstream)
        report(connection, request, 401,
               g_strdup_printf("Paddock has no model key. Set %s where you run paddock",
                               vendors[vendor].key_variable));
    /* Before its turn has stopped, an agent that was refused would try a weaker model. */
    else if (trouble)
        refusal_send(request, 402, trouble, true);
    else if (!examine(connection, request->body, &summary, &error) ||
             !reserve(connection, request, &summary, &error))
        report_refusal(connection, request, error);
    else
        call_upstream(connection, request, upstream, summary.is_streamed);
}

static void finish(void *data, HttpRequest *request)
{
    seat_leave(&((Connection *)data)->seat);
}

static void serve(void *data)
{
    static const HttpService service = {MODEL_REQUEST_MAX, 3 * SILENCE_MS / 1000, admit, forward,
                                        finish};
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

#include "gateway/models.h"

#include <string.h>
#include <unistd.h>

#include "base/json.h"
#include "base/string_sets.h"
#include "gateway/meter.h"
#include "http/client.h"
#include "http/server.h"

/* The Messages API's own limit. */
#define REQUEST_MAX ((size_t)32 << 20)
#define COMPLAINT_MAX ((size_t)256 << 10)

/* A shorter key is a placeholder for a local model, and could be part of any word. */
#define REAL_KEY_MIN 8

/* The longest that an upstream may say nothing. */
#define SILENCE_MS (10 * 60 * 1000)

/* How often a proxy in front of the model may fail before the model has answered once. */
#define PROXY_FAILURES_MAX 3

/* Whole targets, compared as they are, so there is no decoding to get wrong. The rest of the
 * vendor's API (files, batches, keys) would be a way to store data or spend unseen. */
static const struct {
    const char *target;
    bool is_metered;
} routes[] = {
    {"/v1/messages", true},
    {"/v1/messages?beta=true", true},
    {"/v1/messages/count_tokens", false},
    {"/v1/messages/count_tokens?beta=true", false},
};

/* Not accept-encoding: a compressed answer could not be metered. */
static const char *const request_headers[] = {
    "accept",         "content-type", "user-agent",    "anthropic-version",
    "anthropic-beta", "x-app",        "x-stainless-*", NULL,
};

static const char *const answer_headers[] = {
    "content-type",          "request-id", "retry-after", "retry-after-ms", "x-should-retry",
    "anthropic-ratelimit-*", NULL,
};

typedef struct {
    Grant *grant;
    int fd;
    HttpClient *client;
    /* Of the answer that is passing. */
    int hangup_fd;
    bool is_metered;
    Meter meter;
} Connection;

/* In the vendor's own error format, so that clients show the message. */
static void refuse(HttpRequest *request, unsigned status, const char *message, bool is_final)
{
    static const char *const types[] = {
        [400] = "invalid_request_error", [401] = "authentication_error", [404] = "not_found_error"};
    const char *type = status < G_N_ELEMENTS(types) && types[status] ? types[status] : "api_error";
    g_autoptr(json_t) body = json_pack("{ss s{ss so}}", "type", "error", "error", "type", type,
                                       "message", json_text(message));
    g_autofree char *text = json_to_line(body);
    g_autoptr(Headers) headers = headers_new();
    headers_add(headers, "content-type", "application/json");
    headers_add(headers, "x-should-retry", is_final ? "false" : "true");
    http_respond(request, status, headers, text);
}

static int find_route(const HttpRequest *request)
{
    for (size_t i = 0; i < G_N_ELEMENTS(routes); i++)
        if (g_str_equal(request->method, "POST") && g_str_equal(request->target, routes[i].target))
            return (int)i;
    return -1;
}

/* No constant-time comparison: only the sandbox that holds the token can reach us. */
static bool has_token(const HttpRequest *request, const char *token)
{
    g_autofree char *bearer = g_strconcat("Bearer ", token, NULL);
    return g_strcmp0(headers_get(request->headers, "x-api-key"), token) == 0 ||
           g_strcmp0(headers_get(request->headers, "authorization"), bearer) == 0;
}

static void admit(void *data, HttpRequest *request)
{
    const Connection *connection = data;
    if (!has_token(request, connection->grant->token))
        refuse(request, 401,
               "Paddock's gateway takes only this sandbox's token, which is in ANTHROPIC_API_KEY.",
               true);
    else if (find_route(request) < 0)
        refuse(request, 404,
               "Paddock's gateway forwards only POST /v1/messages and /v1/messages/count_tokens.",
               true);
}

static void record_usage(Connection *connection)
{
    Meter *meter = &connection->meter;
    if (!meter->text)
        return;
    meter_finish(meter);
    g_autoptr(GError) error = NULL;
    if (connection->is_metered &&
        !store_add_usage(connection->grant->store, &connection->grant->spender, meter->model,
                         &meter->tokens, &error))
        g_warning("a model call went unrecorded: %s", error->message);
}

static ssize_t read_answer(void *data, char *buffer, size_t size)
{
    Connection *connection = data;
    Wait wait = wait_for(SILENCE_MS, connection->hangup_fd);
    ssize_t got = http_client_read(connection->client, buffer, size, &wait, NULL);
    if (got > 0)
        meter_feed(&connection->meter, buffer, (size_t)got);
    else
        record_usage(connection); /* Before the client sees the end, and asks what it used. */
    return got;
}

static void end_answer(void *data)
{
    Connection *connection = data;
    record_usage(connection);
    http_client_finish(connection->client);
}

static void report(Connection *connection, HttpRequest *request, unsigned status, char *trouble)
{
    /* An upstream that was answering a moment ago is worth the client's retries. */
    bool is_final = status == 401 || !grant_was_answered(connection->grant);
    if (is_final)
        grant_note_trouble(connection->grant, trouble);
    refuse(request, status, trouble, is_final);
    http_client_finish(connection->client);
    g_free(trouble);
}

static void pass_answer(Connection *connection, HttpRequest *request, Headers *headers)
{
    const char *type = headers_get(headers, "content-type");
    grant_note_answer(connection->grant);
    connection->hangup_fd = request->hangup_fd;
    connection->is_metered = routes[find_route(request)].is_metered;
    meter_init(&connection->meter, type && g_str_has_prefix(type, "text/event-stream"));
    http_respond_streamed(request, 200, headers, read_answer, connection, end_answer);
}

/* Read whole, because some upstreams repeat the key in their complaints. */
static void pass_complaint(Connection *connection, HttpRequest *request, Headers *headers,
                           const char *key, const Wait *wait)
{
    g_autoptr(GString) text = g_string_new(NULL);
    char chunk[4096];
    for (ssize_t got;
         text->len <= COMPLAINT_MAX &&
         (got = http_client_read(connection->client, chunk, sizeof chunk, wait, NULL)) > 0;)
        g_string_append_len(text, chunk, got);
    if (strlen(key) >= REAL_KEY_MIN)
        g_string_replace(text, key, "[key]", 0);
    http_respond(request, http_client_status(connection->client), headers,
                 text->len <= COMPLAINT_MAX ? text->str : "");
    http_client_finish(connection->client);
}

/* A streamed answer begins at once, so an upstream that has yet to show that it works is given
 * little time. An answer that comes whole may take minutes. */
static gint64 patience_for(Grant *grant, const Upstream *upstream, const GByteArray *body)
{
    if (grant_was_answered(grant))
        return SILENCE_MS;
    g_autoptr(json_t) call = json_loadb((const char *)body->data, body->len, JSON_ALLOW_NUL, NULL);
    return json_get_flag(call, "stream") ? upstream->first_answer_ms : SILENCE_MS;
}

/* What to tell the user, if the status shows that the upstream is set up wrongly. */
static const char *misconfiguration(Grant *grant, unsigned status)
{
    if (status == 401)
        return "refused the model key. Check ANTHROPIC_API_KEY";
    if (status / 100 == 3)
        return "redirects elsewhere, and the key is sent nowhere else. Set ANTHROPIC_BASE_URL to "
               "the final address";
    if (grant_was_answered(grant))
        return NULL;
    if (status == 404)
        return "has no such path or model. Check ANTHROPIC_BASE_URL and the model's name";
    if (status >= 502 && status <= 504 && grant_count_failure(grant) >= PROXY_FAILURES_MAX)
        return "says that the model behind it is down. Try again later, or check "
               "ANTHROPIC_BASE_URL";
    return NULL;
}

static bool check_reach(const Grant *grant, HttpRequest *request)
{
    ModelReach reach =
        grant->reach == MODEL_REACH_ANY ? MODEL_REACH_NONE : model_reach_of(request->body);
    if (reach == MODEL_REACH_UNKNOWN)
        refuse(request, 400, "The request is not valid JSON.", true);
    else if (reach > grant->reach)
        refuse(request, 400,
               "Paddock's gateway does not let the provider reach the web for this sandbox. See "
               "`tools` "
               "under [anthropic] in " SETTINGS_FILE ", and the workspace's network and policy.",
               true);
    return reach <= grant->reach;
}

static void forward(void *data, HttpRequest *request)
{
    Connection *connection = data;
    Grant *grant = connection->grant;
    g_autoptr(Upstream) upstream = grant_upstream(grant);
    if (!upstream) {
        refuse(request, 401,
               "Paddock has no model key. Set ANTHROPIC_API_KEY where you run paddock.", true);
        return;
    }
    if (!check_reach(grant, request))
        return;
    g_autofree char *url = g_strconcat(upstream->base_url, request->target, NULL);
    g_autoptr(Headers) headers = headers_select(request->headers, request_headers);
    headers_add(headers, "x-api-key", upstream->key);
    Wait wait = wait_for(patience_for(grant, upstream, request->body), request->hangup_fd);
    g_autoptr(GError) error = NULL;
    bool reached =
        http_client_send(connection->client,
                         &(HttpCall){url, headers, request->body, &upstream->way}, &wait, &error);
    unsigned status = http_client_status(connection->client);
    const char *mistake = reached ? misconfiguration(grant, status) : NULL;

    g_autoptr(Headers) passed =
        headers_select(http_client_headers(connection->client), answer_headers);
    if (error_is(error, ERROR_CANCELLED))
        refuse(request, 499, "The client hung up.", true);
    else if (!reached)
        report(connection, request, 502,
               g_strdup_printf(
                   "cannot reach the model at %s (%s). Check the network and ANTHROPIC_BASE_URL",
                   upstream->shown_url, error->message));
    else if (mistake)
        report(connection, request, status / 100 == 3 ? 502 : status,
               g_strdup_printf("%s %s", upstream->shown_url, mistake));
    else if (status != 200)
        pass_complaint(connection, request, passed, upstream->key, &wait);
    else
        pass_answer(connection, request, passed);
}

static void serve(void *data)
{
    static const HttpService service = {REQUEST_MAX, SILENCE_MS / 1000 + 10, admit, forward};
    g_autofree Connection *connection = data;
    g_autoptr(Grant) grant = connection->grant;
    g_autoptr(HttpClient) client = connection->client = http_client_new();
    http_serve(connection->fd, &service, connection);
    g_atomic_int_add(&grant->connections, -1);
}

void models_accept(Grant *grant, int fd, Workers *workers)
{
    if (g_atomic_int_get(&grant->connections) >= GATEWAY_CONNECTIONS_MAX) {
        close(fd);
        return;
    }
    g_atomic_int_inc(&grant->connections);
    Connection *connection = g_new0(Connection, 1);
    connection->grant = grant_ref(grant);
    connection->fd = fd;
    workers_start(workers, serve, connection);
}

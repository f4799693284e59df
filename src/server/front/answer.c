#include "server/front/answer.h"

#include "api/blame.h"
#include "base/event.h"
#include "server/front/peers.h"
#include "server/front/route.h"

#define EVENT_STREAM "text/event-stream"
#define PING ": ping\n\n"

static const struct {
    unsigned status;
    const char *header, *value;
} refusals[] = {
    [ERROR_FAILED] = {500},
    [ERROR_INVALID] = {400},
    [ERROR_NOT_FOUND] = {404},
    [ERROR_CONFLICT] = {409},
    [ERROR_FORBIDDEN] = {403},
    [ERROR_NO_SPACE] = {507},
    [ERROR_CANCELLED] = {503},
    [ERROR_TIMED_OUT] = {504},
    [ERROR_UNAUTHORIZED] = {401, "www-authenticate", "Bearer"},
    [ERROR_OUT_OF_CREDITS] = {402},
    [ERROR_WRONG_METHOD] = {405},
    [ERROR_TOO_LARGE] = {413},
    [ERROR_TOO_MANY] = {429, "retry-after", G_STRINGIFY(THROTTLE_SECONDS)},
    [ERROR_UNAVAILABLE] = {503, "retry-after", "1"},
};

Headers *answer_headers(const char *content_type)
{
    Headers *headers = headers_new();
    headers_add(headers, "content-type", content_type);
    headers_add(headers, "cache-control", "no-store");
    headers_add(headers, "x-content-type-options", "nosniff");
    /* A repository's file is no page of ours, whatever a browser makes of it. */
    headers_add(headers, "content-security-policy", "sandbox; default-src 'none'");
    return headers;
}

static void respond(Visit *visit, unsigned status, Headers *headers, const json_t *value)
{
    g_autofree char *text = json_to_line(value), *line = g_strconcat(text, "\n", NULL);
    http_respond(visit->request, status, headers, status == 204 ? "" : line);
}

void answer_json(Visit *visit, unsigned status, const json_t *value)
{
    g_autoptr(Headers) headers = answer_headers("application/json");
    respond(visit, status, headers, value);
}

static json_t *describe_error(Visit *visit, const GError *error)
{
    visit->code = error_code_name(error);
    return json_pack("{so ss}", "detail", json_text(error->message), "code", visit->code);
}

static void respond_refusal(Visit *visit, const json_t *body)
{
    ErrorCode code = error_code_from_name(visit->code);
    g_autoptr(Headers) headers = answer_headers("application/json");
    g_autofree char *methods =
        code == ERROR_WRONG_METHOD ? route_methods(visit->request->target) : NULL;
    if (methods)
        headers_add(headers, "allow", methods);
    if (refusals[code].header)
        headers_add(headers, refusals[code].header, refusals[code].value);
    respond(visit, refusals[code].status, headers, body);
}

void answer_error(Visit *visit, const GError *error)
{
    g_autoptr(json_t) body = describe_error(visit, error);
    respond_refusal(visit, body);
}

/* A member of an object is named after it, with a dot. */
static json_t *locate(const Visit *visit, const char *field)
{
    if (!field)
        return json_pack("[s]", "body");
    g_auto(GStrv) names = g_strsplit(field, ".", -1);
    const char *name = names[0] ? names[0] : "";
    g_autoptr(json_t) query = route_query(visit->request->target, NULL, NULL);
    const char *place =
        json_object_get(visit->named, name)  ? "path"
        : g_str_equal(name, "Last-Event-ID") ? "header"
        : json_object_get(query, name) || !query || g_str_equal(visit->request->method, "GET")
            ? "query"
            : "body";
    json_t *location = json_pack("[s]", place);
    for (char **each = names; *each; each++)
        json_array_append_new(location, json_text(*each));
    return location;
}

/* In the shape that FastAPI gives it. */
static void answer_misfit(Visit *visit, const char *field, const GError *error)
{
    visit->code = error_code_name(error);
    g_autoptr(json_t) body =
        json_pack("{s[{ss so so}] ss so}", "detail", "type",
                  g_str_has_suffix(error->message, " is missing") ? "missing" : "value_error",
                  "loc", locate(visit, field), "msg", json_text(error->message), "code",
                  visit->code, "field", json_text(field));
    answer_json(visit, 422, body);
}

void answer_failure(Visit *visit, const Call *call, const GError *error)
{
    g_autoptr(GPtrArray) params = operation_http_params(visit->operation);
    g_autofree char *leading = blame_leading(params, error);
    if (leading && visit->operation->checks_values && error_is(error, ERROR_INVALID)) {
        answer_misfit(visit, leading, error);
        return;
    }
    g_autoptr(json_t) body = describe_error(visit, error);
    json_object_set(body, "detail", call_detail(call));
    json_object_set_new(body, "field", json_text(leading ? leading : blame_find(call, error)));
    respond_refusal(visit, body);
}

void answer_unfit(Visit *visit, const Call *call, const GError *error)
{
    g_auto(GStrv) parts = g_strsplit(error->message, "\"", 3);
    bool has_name = g_strv_length(parts) == 3 && !g_str_has_prefix(error->message, "the body");
    if (error_is(error, ERROR_INVALID))
        answer_misfit(visit, has_name ? parts[1] : NULL, error);
    else
        answer_failure(visit, call, error);
}

/* Until the first event, a failure can still have a status of its own. */
static bool write_piece(Visit *visit, const char *text)
{
    Peer *peer = visit->peer;
    bool has_lines = visit->operation->answer == ANSWER_LINES;
    LOCKED(&peer->writing);
    if (!visit->request->status) {
        g_autoptr(Headers) headers =
            answer_headers(has_lines ? "application/x-ndjson" : EVENT_STREAM);
        headers_add(headers, "x-accel-buffering", "no");
        if (has_lines) {
            g_autofree char *file =
                g_strdup_printf("attachment; filename=\"%s-events.jsonl\"", visit->workspace_id);
            headers_add(headers, "content-disposition", file);
        }
        http_begin(visit->request, 200, headers);
        peer->ping = g_bytes_new_static(PING, strlen(PING));
        peer->stream = has_lines ? NULL : visit->request;
    }
    peer->ping_at = now_ms() + PING_MS;
    return http_write(visit->request, text, strlen(text));
}

static bool write_frame(Visit *visit, json_int_t id, const char *name, const json_t *data)
{
    g_autofree char *line = json_to_line(data);
    g_autoptr(GString) frame = g_string_new(NULL);
    if (visit->operation->answer == ANSWER_LINES) {
        g_string_printf(frame, "%s\n", line);
    } else {
        if (id)
            g_string_printf(frame, "id: %lld\n", id);
        g_string_append_printf(frame, "event: %s\ndata: %s\n\n", name, line);
    }
    return write_piece(visit, frame->str);
}

static bool send_event(const Caller *caller, const json_t *event)
{
    return write_frame((Visit *)caller->original,
                       json_get_integer(event_message(event), "sequence"), "message", event);
}

static bool drop_event(const Caller *caller, const json_t *event)
{
    return !flag_is_raised(caller->wait.cancel_fd);
}

/* All that a client can say meanwhile is goodbye. */
static int take_signal(const Caller *caller)
{
    return -1;
}

/* In both shapes, since some clients read only the flat one. */
static void write_turn_failure(Visit *visit, const char *message, const char *code)
{
    g_autoptr(json_t) event = event_new(EVENT_ERROR, visit->workspace_id ? visit->workspace_id : "",
                                        json_pack("{so s{ss}}", "error_message", json_text(message),
                                                  "metadata", "error_code", code));
    json_object_update_new(
        event, json_pack("{ss so}", "event_type", "error", "error_message", json_text(message)));
    write_frame(visit, 0, "message", event);
}

static void end_stream(Visit *visit, const json_t *result, const GError *error)
{
    AnswerKind answer = visit->operation->answer;
    g_autoptr(json_t) failure = error ? describe_error(visit, error) : NULL;
    const char *message = error ? error->message : json_get_string(result, "error");
    if (answer == ANSWER_JSON)
        write_frame(visit, 0, result ? "result" : "error", result ? result : failure);
    if (answer == ANSWER_TURN && message)
        write_turn_failure(visit, message, error ? visit->code : "FAILED");
    write_piece(visit, answer == ANSWER_TURN ? "data: [DONE]\n\n" : "");
    LOCKED(&visit->peer->writing);
    visit->peer->stream = NULL;
    /* A log that could not be read to its end must not look whole. */
    if (answer == ANSWER_JSON || answer == ANSWER_TURN || result ||
        (answer == ANSWER_EVENTS && error_is(error, ERROR_CANCELLED)))
        http_end(visit->request);
}

static bool wants_stream(const Visit *visit)
{
    const char *accept = visit_header(visit, "accept");
    AnswerKind answer = visit->operation->answer;
    if (answer == ANSWER_JSON)
        return accept && strstr(accept, EVENT_STREAM);
    return answer != ANSWER_TURN || g_strcmp0(accept, "application/json") != 0;
}

void answer_call(Visit *visit, const Call *call)
{
    const Operation *operation = visit->operation;
    bool streams = wants_stream(visit);
    visit->caller.send_event = streams ? send_event : drop_event;
    visit->caller.take_signal = take_signal;
    /* Whoever follows a quiet log should know that they are. */
    if (operation->answer == ANSWER_EVENTS)
        write_piece(visit, "");
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) result = operation_run(operation, call, &error);
    if (visit->request->status || (streams && result))
        end_stream(visit, result, error);
    else if (result)
        answer_json(visit, operation->status ? operation->status : 200, result);
    else
        answer_failure(visit, call, error);
}

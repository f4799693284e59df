#include "server/e2b/inquiry.h"

#include "base/event.h"
#include "http/envelope.h"
#include "server/front/answer.h"
#include "server/front/guard.h"
#include "server/front/peers.h"

#define STREAM_TYPE "application/connect+json"

/* An SDK picks its exception by a REST answer's status, and by a Connect answer's code. */
typedef struct {
    unsigned status;
    const char *code;
    const char *logged; /* If it is not one of Paddock's. */
} Refusal;

static const Refusal paddocks[] = {
    [ERROR_FAILED] = {500, "internal"},
    [ERROR_INVALID] = {400, "invalid_argument"},
    [ERROR_NOT_FOUND] = {404, "not_found"},
    [ERROR_CONFLICT] = {409, "failed_precondition"},
    [ERROR_FORBIDDEN] = {403, "permission_denied"},
    [ERROR_NO_SPACE] = {507, "internal"},
    [ERROR_CANCELLED] = {503, "unavailable"},
    [ERROR_TIMED_OUT] = {504, "deadline_exceeded"},
    [ERROR_UNAUTHORIZED] = {401, "unauthenticated"},
    [ERROR_OUT_OF_CREDITS] = {402, "failed_precondition"},
    [ERROR_WRONG_METHOD] = {405, "unimplemented"},
    [ERROR_TOO_LARGE] = {413, "out_of_range"},
    [ERROR_TOO_MANY] = {429, "resource_exhausted"},
    [ERROR_UNAVAILABLE] = {503, "unavailable"},
};

static const Refusal own[] = {
    [E2B_UNSUPPORTED] = {501, "unimplemented", "UNSUPPORTED"},
    [E2B_NOT_RUNNING] = {502, "unavailable", "NOT_FOUND"},
    [E2B_EXISTS] = {409, "already_exists", "CONFLICT"},
};

GQuark e2b_error_domain(void)
{
    return g_quark_from_static_string("paddock-e2b-error");
}

bool fail_unsupported(GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *what = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_set_error(error, E2B_ERROR, E2B_UNSUPPORTED, "Paddock does not support %s", what);
    return false;
}

static Headers *stream_headers(void)
{
    Headers *headers = answer_headers(STREAM_TYPE);
    headers_add(headers, "x-accel-buffering", "no");
    return headers;
}

void inquiry_begin(Inquiry *inquiry)
{
    g_autoptr(Headers) headers = stream_headers();
    http_begin(inquiry->visit->request, 200, headers);
}

static bool write_envelope(Inquiry *inquiry, guint8 flags, const json_t *message)
{
    HttpRequest *request = inquiry->visit->request;
    Peer *peer = inquiry->visit->peer;
    g_autoptr(GBytes) bytes = envelope_wrap(flags, message);
    LOCKED(&peer->writing);
    if (!request->status)
        inquiry_begin(inquiry);
    peer->stream = flags || !peer->ping ? NULL : request;
    peer->ping_at = now_ms() + PING_MS;
    return http_write(request, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

bool inquiry_send(Inquiry *inquiry, json_t *message)
{
    g_autoptr(json_t) owned = message;
    return write_envelope(inquiry, 0, owned);
}

void inquiry_keep_alive(Inquiry *inquiry, json_t *keepalive)
{
    Peer *peer = inquiry->visit->peer;
    g_autoptr(json_t) owned = keepalive;
    LOCKED(&peer->writing);
    peer->ping = envelope_wrap(0, owned);
}

/* Admitting a call changes its caller, so each has its own. */
typedef struct {
    Caller caller;
    Inquiry *inquiry;
    Translator *translate;
} Envoy;

static bool send_event(const Caller *caller, const json_t *event)
{
    const Envoy *envoy = (const Envoy *)caller->original;
    json_t *message = envoy->translate
                          ? envoy->translate(json_object_get(event_message(event), "metadata"))
                          : NULL;
    return message ? inquiry_send(envoy->inquiry, message)
                   : !flag_is_raised(caller->wait.cancel_fd);
}

static int take_signal(const Caller *caller)
{
    return -1;
}

json_t *inquiry_stream(Inquiry *inquiry, const char *operation, json_t *params,
                       Translator *translate, gint64 deadline, GError **error)
{
    const Visit *visit = inquiry->visit;
    g_autoptr(json_t) owned = params;
    Envoy envoy = {{.wait = {deadline, visit->request->hangup_fd},
                    .send_event = send_event,
                    .take_signal = take_signal},
                   inquiry,
                   translate};
    guard_fill_caller(visit, &envoy.caller);
    json_t *result =
        operation_call(visit->peer->front->engine, &envoy.caller, operation, owned, error);
    caller_clear(&envoy.caller);
    return result;
}

json_t *inquiry_call(Inquiry *inquiry, const char *operation, json_t *params, GError **error)
{
    return inquiry_stream(inquiry, operation, params, NULL, NO_DEADLINE, error);
}

json_t *inquiry_about_sandbox(const Inquiry *inquiry, json_t *params)
{
    json_object_set_new(params, "workspace", json_string(inquiry->visit->workspace_id));
    return params;
}

json_t *inquiry_ask(Inquiry *inquiry, const char *operation, json_t *params, GError **error)
{
    return inquiry_call(inquiry, operation, inquiry_about_sandbox(inquiry, params), error);
}

/* Connect allows ten digits. An old SDK writes a fraction. */
gint64 inquiry_timeout_ms(const Inquiry *inquiry)
{
    const char *text = visit_header(inquiry->visit, "connect-timeout-ms");
    gint64 ms = text ? g_ascii_strtoll(text, NULL, 10) : 0;
    return CLAMP(ms, 0, 9999999999);
}

static const Refusal *note_refusal(Visit *visit, const GError *error)
{
    if (error->domain == E2B_ERROR) {
        visit->code = own[error->code].logged;
        return &own[error->code];
    }
    visit->code = error_code_name(error);
    return &paddocks[error_code_from_name(visit->code)];
}

/* A stream tells of a failure in its last message, even of one that came before its first. */
static void end_stream(Inquiry *inquiry, const json_t *last)
{
    HttpRequest *request = inquiry->visit->request;
    if (request->status) {
        write_envelope(inquiry, ENVELOPE_LAST, last);
        http_end(request);
        return;
    }
    g_autoptr(Headers) headers = stream_headers();
    g_autoptr(GBytes) bytes = envelope_wrap(ENVELOPE_LAST, last);
    http_respond_bytes(request, 200, headers, g_bytes_get_data(bytes, NULL),
                       g_bytes_get_size(bytes));
}

static void respond(Inquiry *inquiry, unsigned status, const json_t *body)
{
    g_autoptr(Headers) headers = answer_headers("application/json");
    g_autofree char *text = json_to_line(body);
    headers_put_all(headers, inquiry->headers);
    http_respond(inquiry->visit->request, status, headers, status == 204 ? "" : text);
}

void inquiry_answer(Inquiry *inquiry, const json_t *result, const GError *error)
{
    Protocol protocol = inquiry->route->protocol;
    HttpRequest *request = inquiry->visit->request;
    const Refusal *refusal = result ? NULL : note_refusal(inquiry->visit, error);
    g_autoptr(json_t) failure =
        result ? NULL
               : json_pack("{so so}", "code",
                           protocol_is_connect(protocol) ? json_string(refusal->code)
                                                         : json_integer(refusal->status),
                           "message", json_text(error->message));
    if (protocol == STREAM) {
        g_autoptr(json_t) last = json_pack("{sO*}", "error", failure);
        end_stream(inquiry, last);
    } else if (!request->status) {
        respond(inquiry, result ? inquiry->status : refusal->status, result ? result : failure);
    } else if (result) {
        /* Only then, so that a file that could not be read whole is seen to be cut. */
        http_end(request);
    }
}

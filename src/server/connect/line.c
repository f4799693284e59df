#include "server/connect/line.h"

#include "base/threads.h"
#include "http/client.h"
#include "http/outgoing.h"
#include "server/carrier.h"
#include "server/framed.h"
#include "wire/scope.h"

#define ANSWER_MS 30000
#define ANSWER_MAX (16 << 10)

typedef struct {
    const Line *line;
    Outgoing *outgoing;
    WebSocket *socket;
    Carrier *carrier;
    int door; /* For a call of our own. */
} Connection;

static void connection_clear(Connection *connection)
{
    carrier_free(connection->carrier);
    if (connection->socket)
        websocket_hang_up(connection->socket);
    websocket_free(connection->socket);
    outgoing_free(connection->outgoing);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Connection, connection_clear)

static Way way_to(const Line *line, const Route *route)
{
    g_autoptr(GUri) uri = g_uri_parse(line->url, G_URI_FLAGS_NONE, NULL);
    int port = g_uri_get_port(uri);
    return (Way){route_proxy(route, g_uri_get_host(uri), (guint16)(port > 0 ? port : 443), false),
                 route->certificates};
}

static bool fail_to_reach(const Line *line, GError **cause, GError **error)
{
    if (error_is(*cause, ERROR_CANCELLED))
        return fail_with(error, cause);
    return fail(error, ERROR_UNAVAILABLE, "cannot reach %s: %s%s", line->url, (*cause)->message,
                strstr((*cause)->message, "certificate problem")
                    ? ". If your team has its own authority, set SSL_CERT_FILE to its certificate"
                    : "");
}

static bool fail_as_refused(const Line *line, unsigned status, const GString *body, GError **error)
{
    g_autoptr(json_t) answer = json_loadb(body->str, body->len, 0, NULL);
    const char *detail = json_get_string(answer, "detail"), *code = json_get_string(answer, "code");
    if (!detail || !code)
        return fail(error, ERROR_UNAVAILABLE,
                    "%s answered with status %u, and not as Paddock does. %s", line->url, status,
                    status >= 500 ? "It may be down, behind its proxy" : "Check the address");
    if (status == 401 && line->token)
        return fail(error, ERROR_UNAUTHORIZED,
                    "%s does not accept your token, which is wrong, expired or revoked. Use "
                    "`paddock login` with a new one, or with a sign-in link",
                    line->url);
    return fail(error, error_code_from_name(code), "%s: %s", line->url, detail);
}

static bool shake_hands(Connection *connection, GError **error)
{
    const Line *line = connection->line;
    g_autoptr(Route) route = route_new(caller_variables(line->caller));
    Way way = way_to(line, route);
    Wait wait = wait_within(&line->caller->wait, ANSWER_MS);
    g_autoptr(Headers) headers = headers_new();
    headers_add_bearer(headers, line->token);
    headers_add(headers, "user-agent", "paddock/" PADDOCK_VERSION);
    headers_add(headers, CARRIER_HEADER, CARRIER_PROTOCOL);

    g_autoptr(GError) cause = NULL;
    g_autoptr(GString) body = g_string_new(NULL);
    Outgoing *outgoing = connection->outgoing = outgoing_open(line->url, &way, &wait, &cause);
    unsigned status =
        outgoing ? outgoing_upgrade(outgoing, CARRIER_PATH, headers, body, &wait, &cause) : 0;
    if (!status)
        return fail_to_reach(line, &cause, error);
    return status == 101 || fail_as_refused(line, status, body, error);
}

static bool ask(Connection *connection, const char *operation, const json_t *params,
                const char *folder, GError **error)
{
    g_autoptr(json_t) request = json_pack("{ss sO so}", "operation", operation, "params", params,
                                          "folder", json_bytes(folder));
    if (json_dumpb(request, NULL, 0, JSON_COMPACT) > CARRIER_REQUEST_MAX)
        return fail(error, ERROR_TOO_LARGE,
                    "a server takes requests of at most %zu MiB, attachments included",
                    CARRIER_REQUEST_MAX >> 20);
    if (!shake_hands(connection, error))
        return false;
    connection->socket = websocket_new(outgoing_socket(connection->outgoing), true, NULL, NULL);
    connection->carrier = carrier_new(connection->socket, true);
    carrier_send(connection->carrier, CALL_REQUEST, request);
    return true;
}

static bool carry(const Connection *connection, int door, GError **error)
{
    const char *url = connection->line->url;
    Carriage carriage = carrier_run(connection->carrier, door);
    if (carriage == PEER_LOST)
        return fail(error, ERROR_FAILED,
                    "the connection to %s was cut: the network or the server has gone, or your "
                    "token was revoked. What was kept is safe, and an agent's turn goes on",
                    url);
    return carriage != PEER_WRONG ||
           fail(error, ERROR_FAILED, "%s sent a frame that is malformed or out of place", url);
}

bool line_pass(const Line *line, const char *operation, const json_t *params, const char *folder,
               GError **error)
{
    g_auto(Connection) connection = {line};
    return ask(&connection, operation, params, folder, error) &&
           carry(&connection, line->caller->wait.cancel_fd, error);
}

static void carry_for_us(void *data)
{
    const Connection *connection = data;
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) reply =
        carry(connection, connection->door, &error) ? NULL : message_of_error(error);
    if (reply)
        message_send(connection->door, CALL_ERROR, reply, &wait_forever);
}

/* If the stream breaks, the last frame says why. */
static bool converse(const Line *line, Frame *offer, LineTalk *talk, void *data, GError **broken,
                     GError **error)
{
    if (!talk || offer->streams[0].kind != STREAM_DUPLEX)
        return fail(error, ERROR_FAILED, "%s opened a stream that was not asked for", line->url);
    Courier courier = courier_of(offer->streams[0].fd, &line->caller->wait, COURIER_BYTES_MAX);
    return talk(&courier, data, broken) || error_is(*broken, ERROR_UNAVAILABLE) ||
           fail_with(error, broken);
}

static json_t *follow(const Line *line, int door, LineTalk *talk, void *data, GError **error)
{
    g_autoptr(GError) broken = NULL;
    for (;;) {
        auto_frame Frame frame = {0};
        if (!frame_receive_with_streams(door, CALL_PAYLOAD_MAX, &line->caller->wait, &frame)) {
            fail_errno(error, "waiting for %s", line->url);
            return NULL;
        }
        if (frame.type == CALL_STREAMS &&
            !converse(line, &frame, g_steal_pointer(&talk), data, &broken, error))
            return NULL;
        if (frame.type != CALL_RESULT && frame.type != CALL_ERROR)
            continue;
        g_autoptr(json_t) value = message_parse(&frame);
        if (frame.type == CALL_ERROR)
            message_fail(value, error);
        else if (broken || talk || !json_is_object(value))
            fail(error, ERROR_FAILED, "%s ended the call before it was done", line->url);
        else
            return g_steal_pointer(&value);
        return NULL;
    }
}

json_t *line_call(const Line *line, const char *operation, const json_t *params, const char *folder,
                  LineTalk *talk, void *data, GError **error)
{
    g_auto(Connection) connection = {line};
    int near;
    if (!ask(&connection, operation, params, folder, error) ||
        !framed_open_door(&near, &connection.door, error))
        return NULL;
    Workers carrying = {0};
    workers_start(&carrying, carry_for_us, &connection);
    json_t *result = follow(line, near, talk, data, error);
    close(near);
    workers_wait(&carrying);
    close(connection.door);
    return result;
}

json_t *line_redeem(const Line *line, const char *code, GError **error)
{
    g_autoptr(Route) route = route_new(caller_variables(line->caller));
    Way way = way_to(line, route);
    Wait wait = wait_within(&line->caller->wait, ANSWER_MS);
    g_autofree char *url = g_strconcat(line->url, "/signin/", code, NULL);
    g_autoptr(Headers) headers = headers_new();
    headers_add(headers, "accept", "application/json");
    g_autoptr(GByteArray) nothing = g_byte_array_new();
    g_autoptr(HttpClient) client = http_client_new();
    g_autoptr(GError) cause = NULL;
    if (!http_client_send(client, &(HttpCall){url, headers, nothing, &way}, &wait, &cause)) {
        fail_to_reach(line, &cause, error);
        return NULL;
    }
    g_autoptr(GString) body = g_string_new(NULL);
    char chunk[ANSWER_MAX];
    for (ssize_t got; body->len < ANSWER_MAX &&
                      (got = http_client_read(client, chunk, sizeof chunk, &wait, NULL)) > 0;)
        g_string_append_len(body, chunk, got);
    g_autoptr(json_t) answer = json_loadb(body->str, body->len, 0, NULL);
    if (http_client_status(client) == 200 && json_get_string(answer, "token"))
        return g_steal_pointer(&answer);
    fail_as_refused(line, http_client_status(client), body, error);
    return NULL;
}

#include "http/outgoing.h"

#include <sys/random.h>
#include <sys/socket.h>

#include "base/threads.h"
#include "http/transfer.h"
#include "http/websocket.h"
#include "wire/scope.h"

#define SILENCE_MS (4 * WEBSOCKET_PING_MS)
#define HEAD_MAX (16 << 10)
#define BODY_MAX (16 << 10)

typedef struct {
    size_t size, sent;
    bool has_ended;
    char bytes[64 << 10];
} Flow;

struct Outgoing {
    Transfer transfer;
    char *host;
    int plain, inner; /* The owner's end, and the thread's. */
    Workers thread;
    Flow up, down;
};

/* Each of these two returns whether it got anywhere. */
static bool move_up(Outgoing *outgoing)
{
    Flow *flow = &outgoing->up;
    if (flow->sent == flow->size) {
        ssize_t got = read(outgoing->inner, flow->bytes, sizeof flow->bytes);
        flow->has_ended |= got == 0 || (got < 0 && errno != EAGAIN);
        flow->size = (size_t)MAX(got, 0);
        flow->sent = 0;
        return got > 0;
    }
    size_t put = 0;
    CURLcode code = curl_easy_send(outgoing->transfer.easy, flow->bytes + flow->sent,
                                   flow->size - flow->sent, &put);
    /* A server that has stopped reading may have said why, so only reading ends the connection. */
    flow->sent = code && code != CURLE_AGAIN ? flow->size : flow->sent + put;
    return code != CURLE_AGAIN;
}

static bool move_down(Outgoing *outgoing)
{
    Flow *flow = &outgoing->down;
    if (flow->sent == flow->size) {
        flow->size = flow->sent = 0;
        CURLcode code =
            curl_easy_recv(outgoing->transfer.easy, flow->bytes, sizeof flow->bytes, &flow->size);
        flow->has_ended = code != CURLE_AGAIN && !flow->size;
        return flow->size > 0;
    }
    ssize_t put =
        send(outgoing->inner, flow->bytes + flow->sent, flow->size - flow->sent, MSG_NOSIGNAL);
    flow->has_ended = put < 0 && errno != EAGAIN;
    flow->sent += (size_t)MAX(put, 0);
    return put > 0;
}

static bool await_either(const Outgoing *outgoing, gint64 heard_at)
{
    bool holds_up = outgoing->up.sent < outgoing->up.size;
    bool holds_down = outgoing->down.sent < outgoing->down.size;
    curl_socket_t outer = -1;
    curl_easy_getinfo(outgoing->transfer.easy, CURLINFO_ACTIVESOCKET, &outer);
    struct pollfd fds[] = {
        {outgoing->inner, (short)((holds_up ? 0 : POLLIN) | (holds_down ? POLLOUT : 0)), 0},
        {holds_up || !holds_down ? outer : -1,
         (short)((holds_up ? POLLOUT : 0) | (holds_down ? 0 : POLLIN)), 0},
    };
    return io_poll(fds, COUNT(fds),
                   &(Wait){holds_down ? NO_DEADLINE : heard_at + SILENCE_MS, -1}) &&
           !(fds[0].revents & POLLHUP);
}

static void pump(void *data)
{
    Outgoing *outgoing = data;
    for (gint64 heard_at = now_ms(); !outgoing->up.has_ended && !outgoing->down.has_ended;) {
        bool went_up = move_up(outgoing), came_down = move_down(outgoing);
        heard_at = came_down ? now_ms() : heard_at;
        if (!went_up && !came_down && !outgoing->down.has_ended &&
            !await_either(outgoing, heard_at))
            break;
    }
    shutdown(outgoing->inner, SHUT_RDWR);
}

Outgoing *outgoing_open(const char *url, const Way *way, const Wait *wait, GError **error)
{
    g_autoptr(Outgoing) outgoing = g_new0(Outgoing, 1);
    int pair[2] = {-1, -1};
    bool has_pair = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair) == 0 ||
                    fail_errno(error, "cannot make a socket");
    outgoing->plain = pair[0];
    outgoing->inner = pair[1];
    outgoing->host = g_strdup(strrchr(url, '/') + 1);
    transfer_begin(&outgoing->transfer, url, way);
    if (!has_pair || !transfer_connect(&outgoing->transfer, wait, error))
        return NULL;
    workers_start(&outgoing->thread, pump, outgoing);
    return g_steal_pointer(&outgoing);
}

void outgoing_free(Outgoing *outgoing)
{
    if (!outgoing)
        return;
    close_fd(&outgoing->plain);
    workers_wait(&outgoing->thread);
    close_fd(&outgoing->inner);
    transfer_clear(&outgoing->transfer);
    g_free(outgoing->host);
    g_free(outgoing);
}

int outgoing_socket(const Outgoing *outgoing)
{
    return outgoing->plain;
}

/* `rest` is more headers, the empty line and any body. */
static bool send_request(const Outgoing *outgoing, const char *method, const char *path,
                         Headers *headers, const char *rest, const Wait *wait)
{
    g_autoptr(GString) head = g_string_new(NULL);
    g_string_printf(head, "%s %s HTTP/1.1\r\nhost: %s\r\nconnection: Upgrade\r\n", method, path,
                    outgoing->host);
    headers_print(headers, head);
    g_string_append(head, rest);
    return io_write(outgoing->plain, head->str, head->len, wait);
}

/* A byte at a time, so that what follows stays in the socket. */
static unsigned read_head(int fd, Headers *headers, const Wait *wait)
{
    g_autoptr(GString) head = g_string_new(NULL);
    for (char byte; !g_str_has_suffix(head->str, "\r\n\r\n"); g_string_append_c(head, byte)) {
        ssize_t got = io_read(fd, &byte, 1, wait);
        if (got <= 0 || head->len == HEAD_MAX)
            return got < 0 && errno != ECONNRESET ? 0 : refuse(EPROTO);
    }
    g_auto(GStrv) lines = g_strsplit(head->str, "\r\n", 0);
    if (!g_regex_match_simple("^HTTP/1\\.[01] [1-5]\\d\\d( |\\z)", lines[0], G_REGEX_RAW, 0))
        return refuse(EPROTO);
    for (char **line = lines + 1; *line; line++) {
        g_auto(GStrv) parts = g_strsplit(*line, ":", 2);
        if (parts[0] && parts[1])
            headers_add(headers, parts[0], g_strstrip(parts[1]));
    }
    return (unsigned)g_ascii_strtoull(lines[0] + strlen("HTTP/1.1 "), NULL, 10);
}

static void read_body(int fd, Headers *headers, GString *body, const Wait *wait)
{
    const char *length = headers_get(headers, "content-length");
    size_t size = length ? MIN(g_ascii_strtoull(length, NULL, 10), BODY_MAX) : 0;
    char chunk[BODY_MAX];
    for (ssize_t got; body->len < size && (got = io_read(fd, chunk, size - body->len, wait)) > 0;)
        g_string_append_len(body, chunk, got);
}

/* `proof` may be NULL. */
static unsigned await_switch(const Outgoing *outgoing, bool was_sent, const char *proof,
                             GString *body, const Wait *wait, GError **error)
{
    g_autoptr(Headers) answer = headers_new();
    unsigned status = was_sent ? read_head(outgoing->plain, answer, wait) : 0;
    if (!status && errno != EPROTO && errno != EPIPE)
        return fail_errno(error, "waiting for its answer");
    if (!status ||
        (status == 101 && proof && g_strcmp0(headers_get(answer, "sec-websocket-accept"), proof)))
        return fail(
            error, ERROR_FAILED,
            "it gave no answer in HTTP. Check the port, and whether it takes http or https");
    if (status != 101)
        read_body(outgoing->plain, answer, body, wait);
    return status;
}

unsigned outgoing_take_over(Outgoing *outgoing, const char *path, Headers *headers,
                            const char *json, GString *body, const Wait *wait, GError **error)
{
    g_autofree char *rest = g_strdup_printf(
        "upgrade: tcp\r\ncontent-type: application/json\r\ncontent-length: %zu\r\n\r\n%s",
        strlen(json), json);
    return await_switch(outgoing, send_request(outgoing, "POST", path, headers, rest, wait), NULL,
                        body, wait, error);
}

unsigned outgoing_upgrade(Outgoing *outgoing, const char *path, Headers *headers, GString *body,
                          const Wait *wait, GError **error)
{
    guchar nonce[16] = {0};
    if (getentropy(nonce, sizeof nonce) < 0)
        return fail_errno(error, "cannot make a key");
    g_autofree char *key = g_base64_encode(nonce, sizeof nonce), *proof = websocket_proof(key);
    g_autofree char *rest = g_strdup_printf(
        "upgrade: websocket\r\nsec-websocket-version: 13\r\nsec-websocket-key: %s\r\n\r\n", key);
    return await_switch(outgoing, send_request(outgoing, "GET", path, headers, rest, wait), proof,
                        body, wait, error);
}
